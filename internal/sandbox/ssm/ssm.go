// Package ssm is the sandbox's Parameter Store. Methods assume that the world is held.
package ssm

import (
	"cmp"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// ReadLag makes a read give the version that was current this long ago.
	ReadLag time.Duration
}

// Service is Parameter Store.
type Service struct {
	wire.JSON
	Switches Switches
	w        *world.World
	versions map[string][]version
}

type version struct {
	value, kind string
	at          time.Time
}

// New returns a store with no parameters.
func New(w *world.World) *Service {
	s := &Service{w: w, versions: map[string][]version{}}
	s.JSON = wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{
		"GetParameter": wire.Op(s.getParameter),
		"PutParameter": wire.Op(s.putParameter),
	}}
	return s
}

// Put writes a String parameter.
func (s *Service) Put(name, value string) { s.put(name, value, "String") }

func (s *Service) put(name, value, kind string) {
	s.versions[name] = append(s.versions[name], version{value, kind, s.w.Now()})
	s.w.Notef("parameter %s is now %s", name, value)
}

// Delete removes a parameter, with all its versions.
func (s *Service) Delete(name string) { delete(s.versions, name) }

// Get returns a parameter's value and version, which is 0 if it does not exist.
func (s *Service) Get(name string) (value string, number int) {
	if all := s.versions[name]; len(all) > 0 {
		return all[len(all)-1].value, len(all)
	}
	return "", 0
}

type getInput struct {
	Name           string
	WithDecryption bool
}

type getOutput struct {
	Parameter struct {
		Name, ARN, Type, DataType, Value string
		Version                          int
		LastModifiedDate                 wire.Epoch
	}
}

func (s *Service) getParameter(in getInput) (out getOutput, _ error) {
	all := s.versions[in.Name]
	for len(all) > 0 && all[len(all)-1].at.After(s.w.Now().Add(-s.Switches.ReadLag)) {
		all = all[:len(all)-1]
	}
	if len(all) == 0 {
		return out, wire.Errorf("ParameterNotFound", "")
	}
	v, p := all[len(all)-1], &out.Parameter
	p.Name, p.ARN, p.DataType = in.Name, world.ARN("ssm", "parameter/"+strings.TrimPrefix(in.Name, "/")), "text"
	p.Type, p.Value, p.Version, p.LastModifiedDate.Time = v.kind, v.value, len(all), v.at
	return out, nil
}

type putInput struct {
	Name, Value, Type string
	Overwrite         bool
}

type putOutput struct {
	Version int
	Tier    string
}

func (s *Service) putParameter(in putInput) (putOutput, error) {
	_, number := s.Get(in.Name)
	switch {
	case in.Value == "" || len(in.Value) > 4096 || strings.Contains(in.Value, "{{"):
		return putOutput{}, wire.Errorf("ValidationException", "A value is 1 to 4096 characters, with no {{ }}.")
	case number == 0 && in.Type == "":
		return putOutput{}, wire.Errorf("ValidationException", "A parameter type is required when you create a parameter.")
	case number > 0 && !in.Overwrite:
		return putOutput{}, wire.Errorf("ParameterAlreadyExists",
			"The parameter already exists. To overwrite this value, set the overwrite option in the request to true.")
	}
	s.put(in.Name, in.Value, cmp.Or(in.Type, "String"))
	return putOutput{number + 1, "Standard"}, nil
}
