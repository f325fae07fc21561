package ec2

import (
	"maps"
	"time"
	"unicode/utf8"

	"rollcall/internal/sandbox/wire"
)

const maxTagKey = 128

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// TagLag hides a tag that CreateTags has added from DescribeInstances for this long, on the caller's clock.
	TagLag time.Duration
}

// TagsAsOf returns the tags that the instance had at a time, as a reader that lags behind sees them.
func (i *Instance) TagsAsOf(at time.Time) map[string]string {
	if len(i.tagged) == 0 {
		return i.Tags
	}
	tags := maps.Clone(i.Tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return i.tagged[key].After(at) })
	return tags
}

type createTagsInput struct {
	IDs []string `query:"ResourceId"`
	Tag []struct{ Key, Value string }
}

type createTagsOutput struct {
	Return bool `xml:"return"`
}

func (s *Service) createTags(in createTagsInput) (createTagsOutput, error) {
	if err := s.check(describeInput{IDs: in.IDs}); err != nil {
		return createTagsOutput{}, err
	}
	for _, t := range in.Tag {
		if utf8.RuneCountInString(t.Key) > maxTagKey {
			return createTagsOutput{}, wire.Errorf("InvalidParameterValue", "Tag key exceeds the maximum length of %d characters", maxTagKey)
		}
	}
	for _, id := range in.IDs {
		i := s.byID[id]
		for _, t := range in.Tag {
			if _, had := i.Tags[t.Key]; !had {
				i.tagged[t.Key] = s.w.Now()
				s.w.Notef("%s is tagged %s=%s", id, t.Key, t.Value)
			}
			i.Tags[t.Key] = t.Value
		}
	}
	return createTagsOutput{Return: true}, nil
}
