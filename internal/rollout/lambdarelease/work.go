// Package lambdarelease is the three rollouts of a Lambda function: release new code,
// publish a change of settings alone, and roll back.
//
// Each zip is kept for ever under its hash, an image is known by its digest, and each rollout records what ran
// before it. Lambda's own versions would not do as history: they can be deleted,
// and do not say whether they ever served.
package lambdarelease

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease/bundle"
)

// The kinds, as the journal names them.
const (
	ReleaseKind  = "lambda-release"
	PublishKind  = "lambda-publish"
	RollbackKind = "lambda-rollback"
	// KeepKind only stores a zip, under a target of its own, so that it can run while a release is unfinished.
	KeepKind = "lambda-artifact"
)

// move names a step. A plan is a list of them.
type move string

const (
	makeRoom move = "make-room"
	pull     move = "pull"
	upload   move = "upload"
	adopt    move = "adopt"
	pin      move = "pin"
	code     move = "code"
	publish  move = "publish"
	smoke    move = "smoke"
	alias    move = "alias"
	promote  move = "promote"
	point    move = "point"
	prune    move = "prune"
)

// release is a state that a function can be put in.
type release struct {
	Code awslambda.Code `json:"code"`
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
	Shift    []int         `json:"shift,omitempty"`
	// Source is where the zip can be built again, if a resume has yet to upload it.
	Source     string                `json:"source,omitempty"`
	Exclude    []string              `json:"exclude,omitempty"`
	Payload    string                `json:"payload,omitempty"`
	Encryption s3artifact.Encryption `json:"encryption,omitzero"`

	// Before is what callers got: through the alias, if there is one. Latest is
	// what $LATEST held, and Route where the alias pointed.
	Before release         `json:"before"`
	Latest awslambda.Code  `json:"latest"`
	Route  awslambda.Route `json:"route,omitzero"`
	After  release         `json:"after"`
	// Unsaved lists the versions whose zips exist only inside Lambda.
	Unsaved []release        `json:"unsaved,omitempty"`
	Pointer *rollout.Pointer `json:"pointer,omitempty"`
	// Undoes is the rollout that a plain rollback takes back.
	Undoes string `json:"undoes,omitempty"`
	// SentAt is the function's revision when its code was last sent for.
	SentAt string `json:"sent_at,omitempty"`
	// Keep is Options.KeepVersions.
	Keep int `json:"keep_versions,omitempty"`
	// Execution is the ARN of a durable function's smoke test, once that has begun.
	Execution string `json:"execution,omitempty"`

	clients         `json:"-"`
	bundle          *bundle.Bundle
	rollback, keeps bool
	// surplus has the versions that the plan found to delete.
	surplus []string
}

// clients are made once, so that each keeps its connections and its retry quota.
type clients struct {
	session  *rollout.Session
	function string
	lambda   *awslambda.Client
	s3       *s3artifact.Client
	ssm      *ssmparam.Client
}

func newClients(s *rollout.Session, function string) clients {
	return clients{s, function, awslambda.New(s.AWS(), function), s3artifact.New(s.AWS()), ssmparam.New(s.AWS())}
}

// Restore returns a stored rollout's work, of any of the kinds.
func Restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	w, err := journal.ReadState[work](j)
	if err != nil {
		return nil, err
	}
	w.clients, w.rollback, w.keeps = newClients(s, w.Function), j.Kind == RollbackKind, j.Kind == KeepKind
	return w, nil
}

func (w *work) add(when bool, moves ...move) {
	if when {
		w.Moves = append(w.Moves, moves...)
	}
}

func (w *work) has(m move) bool { return slices.Contains(w.Moves, m) }

// commitsAt is the last move of a release: every one can be undone, or leaves only an artifact
// or a version that serves nobody. A rollback commits as soon as callers are on the good code.
func (w *work) commitsAt() move {
	switch {
	case w.rollback && w.has(alias):
		return alias
	case w.rollback && w.has(promote):
		return promote
	case w.rollback && w.has(code):
		return code
	case w.has(prune) && len(w.Moves) > 1:
		return w.Moves[len(w.Moves)-2]
	}
	return w.Moves[len(w.Moves)-1]
}

// Steps implements rollout.Work.
func (w *work) Steps() []rollout.Step {
	parameter, hash := "", w.After.Code.Short()
	if w.Pointer != nil {
		parameter = w.Pointer.Name
	}
	all := map[move]rollout.Step{
		makeRoom: {Says: fmt.Sprintf("delete rollcall's versions but the newest %d, to make room", w.Keep), Do: w.prune},
		prune:    {Says: fmt.Sprintf("delete rollcall's versions but the newest %d", w.Keep), Do: w.prune},
		pull:     {Says: "check that ECR has " + w.After.Code.String(), Do: w.pull},
		promote: {
			Says: "publish it to " + awslambda.LatestPublished + ", which the bare name runs", Do: w.promote, Undo: w.demote,
			Leaves: awslambda.LatestPublished + " may run the code " + hash,
		},
		upload: {Says: "store the zip as " + w.After.Code.String(), Do: w.upload},
		adopt:  {Says: "save the live zip, to have a way back", Do: w.adopt},
		pin: {
			Says: "pin " + w.Alias + " to a version of the present code", Do: w.pin, Undo: w.unpin,
			Leaves: w.Alias + " may no longer follow $LATEST", Until: string(alias),
		},
		code: {
			Says: "put " + hash + " in $LATEST", Do: w.setCode, Undo: w.restoreCode,
			Leaves: "$LATEST may hold the code " + hash,
		},
		publish: {Says: "publish a version", Do: w.publish},
		smoke:   {Says: "invoke that version", Do: w.smoke},
		alias: {
			Says: "move " + w.Alias, Do: w.moveAlias, Undo: w.restoreAlias,
			Leaves: w.Alias + " may point at version " + w.After.Version + "; it was at " + w.Route.Version,
		},
		point: {
			Says: "write the artifact to " + parameter, Do: w.point, Undo: w.unpoint,
			Leaves: parameter + " may name other code than serves, which Terraform's next apply would ship",
		},
	}
	first := code
	if w.Alias != "" {
		first = alias
	} else if w.has(promote) {
		first = promote
	}
	for _, percent := range slices.Backward(w.Shift) {
		first, all[shift(percent)] = shift(percent), w.shiftStep(percent)
	}
	steps := make([]rollout.Step, len(w.Moves))
	for i, m := range w.Moves {
		steps[i] = all[m]
		if steps[i].Do != nil { // a newer build's step gets no name, and so is refused
			steps[i].Name, steps[i].Commit, steps[i].Exposes = string(m), m == w.commitsAt(), m == first && !w.rollback
		}
	}
	return steps
}

// Forget implements rollout.Confidential. A payload may hold a token, or a customer's data.
func (w *work) Forget() { w.Payload = "" }

// Inspect implements rollout.Work.
func (w *work) Inspect(ctx context.Context) (seen rollout.Inspection, _ error) {
	if w.keeps {
		_, err := w.verify(ctx, w.After.Code)
		return seen, err
	}
	parameter := ""
	if w.Pointer != nil {
		parameter = w.Pointer.Name
	}
	// The function need not exist, if only its pointer is kept.
	now, err := w.read(ctx, w.Alias, parameter, !w.has(code) && !w.has(alias))
	seen.Serves = now.String()
	switch {
	case err != nil:
	case w.has(alias) && now.route.Version != w.After.Version:
		seen.Missing = w.Alias + " points at version " + now.route.Version
	case w.has(promote) && now.served.SHA256 != w.After.Code.SHA256:
		seen.Missing = awslambda.LatestPublished + " runs the code " + now.served.Code().Short()
	case w.has(code) && now.latest.SHA256 != w.After.Code.SHA256:
		seen.Missing = "$LATEST holds the code " + now.latest.Code().Short()
	case parameter != "" && !now.pointsAt(w.After.Code):
		seen.Missing = parameter + " names " + now.pointed.String()
	}
	return seen, err
}
