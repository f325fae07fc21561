package journal

import (
	"encoding/json"
	"regexp"
	"strings"
)

// edition 2 keeps Blame apart from the words of a failure.
const edition = 2

const warningPrefix = "warning: "

// fields is a Journal without its methods.
type fields Journal

// published is the JSON that docs/reference.md describes. Format 1 spells the phase with
// flags, and every build keeps those up to date. So they decide when a journal is read.
type published struct {
	fields
	Notes          []string `json:"notes,omitempty"`
	AwaitsApproval bool     `json:"awaits_approval,omitempty"`
	Committed      bool     `json:"committed"`
	Undoing        Status   `json:"undoing,omitempty"`
}

// stored is the JSON in the table.
type stored struct {
	published
	Progress
	Edition int `json:"edition,omitempty"`
	// Attempt is how format 1 says that Terraform is the owner: by any text at all.
	Attempt string `json:"attempt,omitempty"`
}

func (j *Journal) published() published {
	p := published{
		fields: fields(*j), AwaitsApproval: j.Phase == AwaitingApproval, Committed: j.Phase.PastCommit(), Undoing: j.Phase.UndoneAs(),
	}
	p.Notes = append(p.Notes, j.Notes...)
	for _, warning := range j.Warnings {
		p.Notes = append(p.Notes, warningPrefix+warning)
	}
	return p
}

// MarshalJSON leaves out the Progress.
func (j Journal) MarshalJSON() ([]byte, error) { return json.Marshal(j.published()) }

// Encode gives all of it, to be stored.
func (j *Journal) Encode() ([]byte, error) {
	s := stored{published: j.published(), Progress: j.Progress, Edition: edition}
	if j.Owner == Terraform {
		s.Attempt = string(Terraform)
	}
	return json.Marshal(s)
}

// UnmarshalJSON reads either form, from any release. Nothing after it needs to know which release that was.
func (j *Journal) UnmarshalJSON(document []byte) error {
	var s stored
	if err := json.Unmarshal(document, &s); err != nil {
		return err
	}
	*j = Journal(s.fields)
	j.Progress, j.Phase = s.Progress, s.phase()
	for _, note := range s.Notes {
		if warning, warns := strings.CutPrefix(note, warningPrefix); warns {
			j.Warnings = append(j.Warnings, warning)
		} else {
			j.Notes = append(j.Notes, note)
		}
	}
	switch {
	case s.Attempt != "":
		j.Owner = Terraform
	case j.Owner == "":
		j.Owner = CLI
	}
	if s.Edition == 0 && j.Phase == Failing && firstEditionEvidence.MatchString(j.Cause) {
		j.Blame = j.Cause
	}
	return nil
}

func (p published) phase() Phase {
	switch {
	case p.Stage != "":
		return UndoingStage
	case p.Undoing == Aborted:
		return Aborting
	case p.Undoing != "":
		return Failing
	case p.Committed:
		return Committed
	case p.AwaitsApproval:
		return AwaitingApproval
	}
	return Forward
}

// firstEditionEvidence finds the evidence in a journal of the first edition, which has only its words.
var firstEditionEvidence = regexp.MustCompile(` stopped: |the deployment failed|failed its smoke test|the canary job \S+ failed`)
