package lambda

import (
	"net/http"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
)

// Published lists the numbers of the versions that have not been deleted.
func (f *Function) Published() (numbers []string) {
	for _, v := range f.Versions {
		if v != nil {
			numbers = append(numbers, v.Number)
		}
	}
	return numbers
}

func (f *Function) hasRoom() error {
	if f.s.Room > 0 && len(f.Published()) >= f.s.Room {
		return wire.Errorf("CodeStorageExceededException", "Code storage limit exceeded.")
	}
	return nil
}

// Promote publishes $LATEST to $LATEST.PUBLISHED, which takes a while.
func (f *Function) Promote() *Version {
	v := f.Latest
	v.Number, v.pending = LatestPublished, true
	f.Promoted = &v
	f.s.w.Work(time.Minute, func() { v.pending = false })
	return &v
}

func (c call) publish(in struct{ CodeSha256, RevisionID, Description, PublishTo string }) (object, error) {
	if err := c.writable(in.RevisionID); err != nil {
		return nil, err
	}
	switch {
	case in.CodeSha256 != "" && in.CodeSha256 != c.Latest.SHA256:
		return nil, invalid("CodeSHA256 (%s) is different from current CodeSHA256 in $LATEST", in.CodeSha256)
	case in.PublishTo != "" && !c.Managed:
		return nil, invalid("Only a function on Managed Instances has %s.", LatestPublished)
	case in.PublishTo != "":
		return c.describe(c.Promote()), nil
	case c.changed && c.hasRoom() != nil:
		return nil, c.hasRoom()
	}
	had := len(c.Versions)
	v := c.Publish()
	if len(c.Versions) > had && in.Description != "" {
		v.Description = in.Description
	}
	return c.describe(v), nil
}

func (c call) listVersions() object {
	all := []object{c.describe(&c.Latest)}
	for _, number := range c.Published() {
		all = append(all, c.describe(c.Resolve(number)))
	}
	return object{"Versions": all}
}

func (c call) deleteVersion(number string) error {
	if !slices.Contains(c.Published(), number) {
		return wire.NotModelled("deleting anything but a numbered version")
	}
	for name, a := range c.Aliases {
		if _, shares := a.Weights[number]; shares || a.Version == number {
			return wire.Refusal(http.StatusConflict, "ResourceConflictException", "Unable to delete version because an alias references it: "+name)
		}
	}
	c.Versions[slices.Index(c.Versions, c.Resolve(number))] = nil
	return nil
}
