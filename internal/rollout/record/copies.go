package record

import (
	"slices"
	"strconv"
	"strings"
)

// maxSpans is far more than a search for the user's newest revision needs.
const maxSpans = 10

// Copies are kept as runs of revisions, so that a thousand pushes take no more room than one.
type Copies []span

type span struct {
	// Family is an ARN without its revision.
	Family string `json:"family"`
	First  int    `json:"first"`
	Last   int    `json:"last"`
}

func split(arn string) (family string, revision int) {
	colon := strings.LastIndexByte(arn, ':')
	revision, _ = strconv.Atoi(arn[colon+1:]) // no revision is 0
	return arn[:max(colon, 0)], revision
}

// With adds a copy, by its ARN.
func (all Copies) With(arn string) Copies {
	family, revision := split(arn)
	if _, known := all.Below(arn); known || revision == 0 {
		return all
	}
	all = slices.Clone(all)
	if i := slices.IndexFunc(all, func(s span) bool { return s.Family == family && s.Last == revision-1 }); i >= 0 {
		all[i].Last = revision
		return all
	}
	all = append(all, span{family, revision, revision})
	return all[max(len(all)-maxSpans, 0):]
}

// Below reports whether a revision is a copy, and gives the number of the nearest older one that is not.
func (all Copies) Below(arn string) (revision int, isCopy bool) {
	family, revision := split(arn)
	for _, s := range all {
		if s.Family == family && s.First <= revision && revision <= s.Last {
			return s.First - 1, true
		}
	}
	return 0, false
}
