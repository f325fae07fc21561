// Package lambdarelease is the three rollouts of a Lambda function: release new code,
// publish a change of settings alone, and roll back.
//
// Each zip is kept for ever under its hash, and each rollout records what ran
// before it. Lambda's own versions would not do as history: they can be deleted,
// and do not say whether they ever served.
package lambdarelease

import (
	"slices"
	"time"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease/bundle"
)

// The kinds, as the journal names them.
const (
	ReleaseKind  = "lambda-release"
	PublishKind  = "lambda-publish"
	RollbackKind = "lambda-rollback"
)

// move names a step. A plan is a list of them.
type move string

const (
	upload  move = "upload"
	adopt   move = "adopt"
	pin     move = "pin"
	code    move = "code"
	publish move = "publish"
	smoke   move = "smoke"
	alias   move = "alias"
	point   move = "point"
)

// release is a state that a function can be put in.
type release struct {
	Code s3artifact.Artifact `json:"code"`
	// Version is "" if none has been published for it.
	Version string `json:"version,omitempty"`
}

// work is the rollout's stored state, and afterwards its entry in history.
type work struct {
	Function string        `json:"function"`
	Alias    string        `json:"alias,omitempty"`
	Label    string        `json:"label,omitempty"`
	Timeout  time.Duration `json:"timeout"`
	Moves    []move        `json:"moves"`
	// Source is where the zip can be built again, if a resume has yet to upload it.
	Source  string `json:"source,omitempty"`
	Payload string `json:"payload,omitempty"`

	// Before is what callers got: through the alias, if there is one. Latest is
	// what $LATEST held, and Route where the alias pointed.
	Before release             `json:"before"`
	Latest s3artifact.Artifact `json:"latest"`
	Route  awslambda.Route     `json:"route,omitzero"`
	After  release             `json:"after"`
	// Unsaved lists the versions whose zips exist only inside Lambda.
	Unsaved []release        `json:"unsaved,omitempty"`
	Pointer *rollout.Pointer `json:"pointer,omitempty"`
	// Undoes is the rollout that a plain rollback takes back.
	Undoes string `json:"undoes,omitempty"`
	// SentAt is the function's revision when its code was last sent for.
	SentAt string `json:"sent_at,omitempty"`

	clients `json:"-"`
	bundle  *bundle.Bundle
}

// clients are made once, so that each keeps its connections and its retry quota.
type clients struct {
	session *rollout.Session
	lambda  *awslambda.Client
	s3      *s3artifact.Client
	ssm     *ssmparam.Client
}

func newClients(s *rollout.Session, function string) clients {
	return clients{s, awslambda.New(s.AWS(), function), s3artifact.New(s.AWS()), ssmparam.New(s.AWS())}
}

// Blank returns the work for a stored state of any of the kinds to be read into.
func Blank(s *rollout.Session) rollout.Work { return &work{clients: clients{session: s}} }

// Restored implements rollout.Restorer.
func (w *work) Restored() { w.clients = newClients(w.session, w.Function) }

func (w *work) add(when bool, moves ...move) {
	if when {
		w.Moves = append(w.Moves, moves...)
	}
}

func (w *work) has(m move) bool { return slices.Contains(w.Moves, m) }

// Steps implements rollout.Work. Every one can be undone, or leaves only an
// artifact or a version that serves nobody, so the commit point is the end.
func (w *work) Steps() []rollout.Step {
	parameter := ""
	if w.Pointer != nil {
		parameter = w.Pointer.Name
	}
	all := map[move]rollout.Step{
		upload:  {Says: "store the zip as " + w.After.Code.String(), Do: w.upload},
		adopt:   {Says: "save the live zip, to have a way back", Do: w.adopt},
		pin:     {Says: "pin " + w.Alias + " to a version of the present code", Do: w.pin, Undo: w.unpin},
		code:    {Says: "put " + s3artifact.Short(w.After.Code.SHA256) + " in $LATEST", Do: w.setCode, Undo: w.restoreCode},
		publish: {Says: "publish a version", Do: w.publish},
		smoke:   {Says: "invoke that version", Do: w.smoke},
		alias:   {Says: "move " + w.Alias, Do: w.moveAlias, Undo: w.restoreAlias},
		point:   {Says: "write the artifact to " + parameter, Do: w.point, Undo: w.unpoint},
	}
	steps := make([]rollout.Step, len(w.Moves))
	for i, m := range w.Moves {
		steps[i] = all[m]
		if steps[i].Do != nil { // a newer build's step gets no name, and so is refused
			steps[i].Name, steps[i].Commit = string(m), i == len(steps)-1
		}
	}
	return steps
}
