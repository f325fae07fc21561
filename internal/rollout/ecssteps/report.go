package ecssteps

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout/record"
)

func artifact(container, image string) record.Artifact {
	return record.Artifact{Name: container, Source: images.Unpinned(image), Digest: images.DigestOf(image)}
}

// Image is an artifact as a task definition names it.
func Image(a record.Artifact) string { return strings.TrimSuffix(a.Source+"@"+a.Digest, "@") }

func (s *Deployer) settingsOf(d ecstaskdef.Definition) (record.Values, error) {
	settings, err := d.Settings()
	return record.Fingerprints(s.Service.String(), settings), err
}

// Settings is for a Work that is rollout.Revisioned.
func (s *Deployer) Settings(ctx context.Context, revision string) (record.Values, error) {
	d, err := s.Definitions.Get(ctx, revision)
	if errors.Is(err, ecstaskdef.ErrUnknown) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return s.settingsOf(d)
}

// ReportPointers adds the pointers that it kept. An undo has put them back, and they are then not remembered.
func (sh *Shipment) ReportPointers(result *record.Result) {
	result.Pointers = record.Values{}
	for _, c := range sh.Changes {
		if c.Pointer != nil && !result.Undone {
			result.Pointers[c.Container] = c.Pointer.Name
		}
	}
}

// ReportDeployment adds what the deployment of a revision, or of a copy of it, came to. The copy may be nil.
func (sh *Shipment) ReportDeployment(result *record.Result, source string, made *Copy) {
	sh.ReportPointers(result)
	rel := sh.Release
	result.Faulty = sh.Faulty
	if t := sh.PreDeploy; t != nil {
		result.PreDeploy = record.PreDeploy{Planned: true, MayHaveRun: t.mayHaveRun(), Passed: t.Outcome == passed}
	}
	if sh.Rollback {
		result.Direction = record.Rollback
	}
	for _, c := range sh.Changes {
		result.To = result.To.With(artifact(c.Container, c.After))
		if !result.Undecided {
			continue
		}
		before := artifact(c.Container, cmp.Or(c.Before, images.Unpinned(c.After)))
		before.Digest = cmp.Or(c.Displaced, before.Digest)
		result.From = result.From.With(before)
	}
	if result.Undecided {
		result.From.Revision, result.From.Origin, result.To.Origin = rel.Blue, rel.Blue, source
	}
	result.To.Revision = source
	if made != nil {
		result.To.Revision, result.Copies = made.ARN, append(result.Copies, made.ARN)
	}
	if back := rel.BackCopy; back != nil {
		result.From.Revision = back.ARN
	}
	for _, c := range sh.Copies() {
		if c != nil {
			result.Copies = append(result.Copies, c.ARN)
		}
	}
}
