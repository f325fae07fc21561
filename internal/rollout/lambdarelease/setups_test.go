package lambdarelease_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/s3"
	"rollcall/internal/tests/rollouttest"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/sandbox/gateway"
)

func TestTheSourceKeyIsKept(t *testing.T) {
	play(t, func(s *scene) {
		s.write("next")
		for _, request := range []func() rollout.Request{s.releasing, s.rollingBack} {
			s.Run(request, journal.Succeeded)
			s.Do(func() {
				if got := s.thumbs.Latest.SourceKey; got != sample.SourceKey {
					s.t.Errorf("the code is under the key %q", got)
				}
			})
		}
	})
}

func TestTheAliasMovesOnlyToAVersionThatTakesCalls(t *testing.T) {
	for state, says := range map[string]string{"Inactive": "is woken", "Deactivated": "published afresh", "Hibernating": "published afresh"} {
		t.Run(state, func(t *testing.T) {
			play(t, func(s *scene) {
				s.write("next")
				s.Run(s.releasing, journal.Succeeded)
				s.Do(func() { s.thumbs.Versions[0].State = state })
				s.Inject(gateway.Fault{Operation: "UpdateAlias", After: func(gateway.Call) {
					s.Do(func() {
						if !s.thumbs.Resolve(sample.Alias).Callable() {
							s.t.Error("callers were sent to a version that takes no calls")
						}
					})
				}})
				s.Run(s.rollingBack, journal.Succeeded, says)
				s.live(s.t, s.first)
			})
		})
	}
}

func TestABucketThatDemandsEncryption(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() {
			s.S3.Demands = map[string]string{"X-Amz-Server-Side-Encryption": "aws:kms", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id": "alias/zips"}
		})
		next := s.write("next")
		j := s.Run(s.releasing, journal.Failed, "denies s3:PutObject explicitly", "--sse-kms-key-id")
		if strings.Contains(j.Reason, "allow the") {
			s.t.Errorf("it advises a grant: %s", j.Reason)
		}
		s.ask.Encryption.Key = "alias/zips"
		s.Run(s.releasing, journal.Succeeded)
		s.live(s.t, next)
	})
}

func TestAZipInS3IsPromoted(t *testing.T) {
	play(t, func(s *scene) {
		s.ask.Source = "s3://staging/thumbs.zip"
		s.Do(func() { s.S3.Put("staging", "other.zip", nil) })
		s.DryRun(s.releasing, rollouttest.Refused, "s3://staging/thumbs.zip: it does not exist")

		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		if _, err := archive.Create("tested.py"); errors.Join(err, archive.Close()) != nil {
			s.t.Fatal(err)
		}
		s.Do(func() { s.S3.Put("staging", "thumbs.zip", content.Bytes()) })
		s.Resume(s.Cancel(s.releasing, "upload"), journal.Succeeded)
		s.live(s.t, s3.Hash(content.Bytes()))
	})
}

func TestAResumeLeavesOutWhatTheReleaseDid(t *testing.T) {
	play(t, func(s *scene) {
		next := s.write("next")
		if err := os.Symlink("/usr/bin/python3", s.ask.Source+"/python"); err != nil {
			s.t.Fatal(err)
		}
		s.DryRun(s.releasing, rollouttest.Refused, "--exclude python")
		s.ask.Exclude = []string{"python"}
		s.Resume(s.Cancel(s.releasing, "upload"), journal.Succeeded)
		s.live(s.t, next)
	})
}
