package store

import "encoding/json"

// Decode reads one of a record's JSON documents. Its error is an UnreadableError.
func Decode[T any](key Key, document string) (*T, error) {
	var v T
	err := json.Unmarshal([]byte(document), &v)
	if err == nil {
		// Go reads some times that it cannot write, and writing one back would lose the record.
		_, err = json.Marshal(v)
	}
	if err != nil {
		return nil, &UnreadableError{Key: key, Cause: err}
	}
	return &v, nil
}
