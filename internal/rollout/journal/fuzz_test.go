package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"rollcall/internal/fleet/store"
)

func FuzzJournal(f *testing.F) {
	const id = "20300102-030405-3fa9c1"
	whole, err := (&Journal{
		ID: id, Intent: Intent{Kind: "toy", Resources: make([]Resource, 1)}, Status: Running,
		Steps: []StepRecord{{Name: "launch", State: Begun}}, Progress: Progress{Marks: Marks{{Name: "sent"}}, State: json.RawMessage(`{"n":1}`)},
	}).Encode()
	if err != nil {
		f.Fatal(err)
	}
	if _, err := decodeJournal(store.Record{Key: Key(id), Body: string(whole)}); err != nil {
		f.Fatal(err)
	}
	for _, body := range [][]byte{
		whole, whole[:len(whole)/2], bytes.Replace(whole, []byte("3fa9c1"), []byte("000000"), 1), []byte("null"), []byte("{}"),
	} {
		f.Add(string(body))
	}
	f.Add(`{"started":"2030-01-02T03:04:05+24:00",` + string(whole[1:]))
	f.Fuzz(func(t *testing.T, body string) {
		j, err := decodeJournal(store.Record{Key: Key(id), Body: body})
		if err != nil {
			if _, typed := errors.AsType[*store.UnreadableError](err); !typed || j != nil {
				t.Fatalf("got %+v with error %v", j, err)
			}
			return
		}
		if j.ID != id || len(j.Resources) == 0 {
			t.Fatalf("took %+v", j)
		}
		first, err := j.Encode()
		if err != nil {
			t.Fatalf("took a journal that cannot be written back: %v", err)
		}
		again, err := decodeJournal(store.Record{Key: Key(id), Body: string(first)})
		if err != nil {
			t.Fatal(err)
		}
		if second, err := again.Encode(); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%s came back as %s, %v", first, second, err)
		}
	})
}
