// Package statefile keeps a small record on disk across restarts.
//
// The daemon must work without it, so every error here is for reporting. A file
// is bound to its instance, because a state folder can be baked into an image.
package statefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	// format rises only with a change that an older build would misread.
	format  = 1
	maxSize = 1 << 20
)

type envelope struct {
	Format   int             `json:"format"`
	Instance string          `json:"instance"`
	State    json.RawMessage `json:"state"`
}

// File holds one T. It is for one goroutine at a time.
type File[T any] struct {
	path     string
	instance string
	saved    []byte
	// untouchable is why the file must not be replaced.
	untouchable error
}

// Open reads the file, and returns the zero T if it is absent, another
// instance's, or unusable. A damaged file is set aside and a newer build's is
// left alone; the error says which. The File is usable either way.
func Open[T any](dir, name, instance string) (*File[T], T, error) {
	f := &File[T]{path: filepath.Join(dir, name), instance: instance}
	var state, none T
	content, err := read(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, none, nil
	}
	if err != nil {
		f.untouchable = fmt.Errorf("read state: %w", err)
		return f, none, f.untouchable
	}

	var e envelope
	err = json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &e)
	switch {
	case len(content) > maxSize:
		err = errors.New("larger than 1 MiB")
	case e.Format > format:
		f.untouchable = fmt.Errorf("%s has format %d, and this build reads %d: it is left as it is, and this run's state is not saved",
			f.path, e.Format, format)
		return f, none, f.untouchable
	case err != nil:
	case e.Format < 1:
		err = errors.New("no format version")
	case e.Instance != instance:
		return f, none, nil
	default:
		err = json.Unmarshal(e.State, &state)
	}
	if err != nil {
		return f, none, f.setAside(err)
	}
	return f, state, nil
}

func (f *File[T]) setAside(damage error) error {
	if err := os.Rename(f.path, f.path+".damaged"); err != nil {
		f.untouchable = fmt.Errorf("%s is damaged (%w) and cannot be set aside: %w", f.path, damage, err)
		return f.untouchable
	}
	return fmt.Errorf("%s is damaged (%w): it was kept as %[1]s.damaged", f.path, damage)
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	return content, errors.Join(err, file.Close())
}

// Save replaces the file atomically. The first call always writes, and so finds out a folder that cannot be written.
// After that it does nothing if the state is unchanged, so a loop can call it on every pass.
func (f *File[T]) Save(state T) error {
	if f.untouchable != nil {
		return f.untouchable
	}
	inner, err := json.Marshal(state)
	if err != nil {
		return err
	}
	content, err := json.Marshal(envelope{format, f.instance, inner})
	if content = append(content, '\n'); err != nil || bytes.Equal(content, f.saved) {
		return err
	}
	if err := replace(f.path, content); err != nil {
		return fmt.Errorf("save state: %w", err)
	}
	f.saved = content
	return nil
}

func replace(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	next, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return err
	}
	_, err = next.Write(content)
	// Without the sync, a power cut can leave the new name on an empty file.
	if err = errors.Join(err, next.Sync(), next.Close()); err != nil {
		return errors.Join(err, os.Remove(next.Name()))
	}
	return os.Rename(next.Name(), path)
}
