package rollout_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func TestCrashAtEveryWrite(t *testing.T) {
	toy := func(name string, proof rollout.Look, fails bool) rollouttest.Case {
		return rollouttest.Case{
			Name: name, Fails: fails,
			Restore: restoreWith(proof),
			SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
				a := newAccount(t, sb)
				return rollouttest.Scene{
					Request:  func() rollout.Request { return &grow{proof: proof} },
					Finished: func(*testing.T) { a.finished() },
					Original: func(*testing.T) { a.original() },
				}
			},
		}
	}
	rollouttest.Crash(t, toy("succeeds", nil, false), toy("fails", broken, true))
}

func TestFailureIsUndone(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		a.proof = broken
		j, err := a.start(t.Context(), "first")
		says(t, err, "was undone", "prove: it is broken")
		a.original()
		var states []journal.StepState
		for _, s := range a.stored(j, journal.Failed).Steps {
			states = append(states, s.State)
		}
		if want := []journal.StepState{journal.Undone, journal.Undone, journal.Undone, journal.Pending}; !slices.Equal(states, want) {
			t.Errorf("steps are %v, want %v", states, want)
		}
	})
}

func TestFailurePastTheCommitPointPauses(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		a.proof = func(context.Context) (rollout.Move, error) {
			a.Inject(gateway.Fault{Operation: "UpdateAutoScalingGroup", Failure: gateway.Deny, Times: 1})
			return rollout.Move{}, nil
		}
		j, err := a.start(t.Context(), "first")
		says(t, err, "autoscaling:UpdateAutoScalingGroup", "rollouts resume")
		a.stored(j, journal.Paused)
		if _, err := a.engine("second").Abort(t.Context(), j.ID); !errors.Is(err, rollout.ErrCommitted) {
			t.Errorf("abort: %v", err)
		}
		_, err = a.engine("second").Resume(t.Context(), j.ID)
		must(t, err)
		a.finished()
	})
}

func TestPauseKeepsResourcesAndRenewsDeadlines(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		pauseAt := time.Now().Add(time.Minute)
		a.proof = func(ctx context.Context) (rollout.Move, error) {
			if time.Now().After(pauseAt) {
				return rollout.Move{}, rollout.Pause("someone reset the group")
			}
			return never(ctx)
		}
		j, err := a.start(t.Context(), "first")
		says(t, err, "paused: someone reset the group")
		a.sized(2, 6)

		time.Sleep(time.Hour)
		e := a.engine("second")
		other := &grow{}
		other.arguments = "other"
		_, err = e.Start(t.Context(), other)
		says(t, err, "held by the unfinished rollout "+j.ID)

		a.proof = until(time.Now().Add(time.Minute))
		_, err = a.start(t.Context(), "second")
		must(t, err)
		a.stored(j, journal.Succeeded)
		a.finished()
	})
}

func TestDeadlineOutlastsACrash(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		a.proof = never
		began := time.Now()
		lift := a.Inject(gateway.Fault{Failure: gateway.Drop, When: func(c gateway.Call) bool { return c.At.Sub(began) > waitLimit/2 }})
		j, _ := a.start(t.Context(), "first")
		lift()
		a.stored(j, journal.Running)
		_, err := a.engine("second").Resume(t.Context(), j.ID)
		says(t, err, "still waiting after 10m0s: the proof")
		if took := time.Since(began); took < waitLimit || took > waitLimit+2*poll {
			t.Errorf("it gave up after %s, want %s", took, waitLimit)
		}
		a.original()
	})
}

func TestOnce(t *testing.T) {
	for name, fault := range map[string]gateway.Fault{
		"lost request": {Failure: gateway.Drop},
		"lost reply":   {Failure: gateway.HangUp},
		"500 after":    {Failure: gateway.ErrorAfter},
		"throttled":    {Failure: gateway.Throttle},
	} {
		t.Run(name, func(t *testing.T) {
			inAccount(t, func(t *testing.T, a *account) {
				fault.Operation, fault.Times = "SetDesiredCapacity", 1
				a.Inject(fault)
				_, err := a.start(t.Context(), "first")
				must(t, err)
				a.finished()
			})
		})
	}
}

func TestOnceAwaitsALateRequest(t *testing.T) {
	for name, aborts := range map[string]bool{"resume": false, "abort": true} {
		t.Run(name, func(t *testing.T) {
			inAccount(t, func(t *testing.T, a *account) {
				a.Inject(gateway.Fault{Operation: "SetDesiredCapacity", Times: 1, Delay: 20 * time.Second})
				j := a.interrupted(time.Second)
				a.proof = nil
				finish, check := a.engine("second").Resume, a.finished
				if aborts {
					finish, check = a.engine("second").Abort, a.original
				}
				_, err := finish(t.Context(), j.ID)
				must(t, err)
				time.Sleep(time.Minute)
				check()
			})
		})
	}
}

func TestLostLeaseStopsWrites(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		e := a.engine("first")
		g := &grow{}
		g.proof = func(context.Context) (rollout.Move, error) {
			a.Inject(gateway.Fault{Failure: gateway.Drop, When: func(c gateway.Call) bool {
				return bytes.Contains(c.Body, []byte(store.LeasePartition))
			}})
			time.Sleep(time.Minute) // frozen, and then heedless of its context
			return rollout.Move{}, g.setDesired(context.Background(), 4)
		}
		j, err := e.Start(t.Context(), g)
		says(t, err, "leases could not be renewed")
		a.sized(2, 6)
		a.stored(j, journal.Running)
	})
}

func TestTwoOperators(t *testing.T) {
	for name, lead := range map[string]time.Duration{"at once": 0, "one after the other": 10 * time.Second} {
		t.Run(name, func(t *testing.T) {
			inAccount(t, func(t *testing.T, a *account) {
				a.proof = until(time.Now().Add(time.Minute))
				results := make(chan error)
				for _, operator := range []string{"first", "second"} {
					go func() {
						_, err := a.start(t.Context(), operator)
						results <- err
					}()
					time.Sleep(lead)
				}
				refused := <-results
				must(t, <-results)
				if held, ok := errors.AsType[*rollout.HeldError](refused); !ok || lead > 0 && (held.Operator != "first" || held.Rollout == nil) {
					t.Errorf("the loser got %v", refused)
				}
				a.finished()
			})
		})
	}
}

func TestAbandonUndoesNothingAndFreesResources(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		j := a.interrupted(time.Second)
		_, err := a.engine("second").Abandon(t.Context(), j.ID)
		must(t, err)
		a.stored(j, journal.Abandoned)
		a.sized(2, 6)
		a.proof = nil
		_, err = a.start(t.Context(), "second")
		must(t, err)
		a.sized(3, 3)
	})
}

func TestMissingTableNamesInit(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		e := rollout.New(rollout.Options{AWS: a.Config(), Table: "absent", Poll: poll})
		for _, run := range []func(context.Context, rollout.Request) (*journal.Journal, error){e.Start, e.DryRun} {
			_, err := run(t.Context(), &grow{})
			if _, ok := errors.AsType[*store.MissingTableError](err); !ok {
				t.Errorf("got %v", err)
			}
			says(t, err, "rollcall init")
		}
		a.original()
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		e := a.engine("first")
		g := &grow{}
		j, err := e.DryRun(t.Context(), g)
		must(t, err)
		if j.Status != journal.Planned || len(j.Steps) != 4 || j.To != "2" || len(j.Resources) != 2 {
			t.Errorf("got the plan %+v", j)
		}
		says(t, g.setDesired(t.Context(), 0), "outside a rollout's steps")
		if reads := a.Calls("dynamodb:GetItem", "dynamodb:Query", "autoscaling:DescribeAutoScalingGroups"); len(reads) != len(a.Calls()) {
			t.Errorf("it made the calls %+v", a.Calls())
		}
	})
}

func TestExpiredCredentialsPauseAndAreNamed(t *testing.T) {
	// The table may be out of reach too, and then nothing can be stored.
	for name, service := range map[string]string{"for one service": "autoscaling", "for all": ""} {
		t.Run(name, func(t *testing.T) {
			inAccount(t, func(t *testing.T, a *account) {
				g := &grow{}
				g.proof = func(ctx context.Context) (rollout.Move, error) {
					_, err := g.desired(ctx)
					return rollout.Await("the proof"), err
				}
				began := time.Now()
				renew := a.Inject(gateway.Fault{Service: service, Failure: gateway.Expire, When: func(c gateway.Call) bool {
					return c.At.Sub(began) > time.Minute
				}})
				j, err := a.engine("first").Start(t.Context(), g)
				says(t, err, "is paused", "credentials have expired", "rollouts resume")
				renew()

				time.Sleep(2 * waitLimit)
				a.proof = until(time.Now().Add(time.Minute))
				_, err = a.engine("second").Resume(t.Context(), j.ID)
				must(t, err)
				a.finished()
			})
		})
	}
}

func TestALocalFailureIsNamedAtOnce(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		cfg, failsAt := a.Config(), time.Now().Add(time.Minute)
		source := cfg.Credentials
		cfg.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			if time.Now().After(failsAt) {
				return aws.Credentials{}, errors.New("credential_process: exit status 1")
			}
			return source.Retrieve(ctx)
		})
		_, err := rollout.New(rollout.Options{AWS: cfg, Table: rollouttest.Table, Restore: restoreWith(nil)}).Start(t.Context(), &grow{proof: never})
		says(t, err, "is paused: ", "no AWS credentials: credential_process: exit status 1")
		if waited := time.Since(failsAt); waited > 30*time.Second {
			t.Errorf("it went on for %s, as if through an outage", waited)
		}
		a.sized(2, 6)
	})
}

func TestAWaitOutlastsAnOutageOfThreeMinutesAndNoLonger(t *testing.T) {
	for outage, want := range map[time.Duration]journal.Status{2 * time.Minute: journal.Succeeded, 5 * time.Minute: journal.Paused} {
		t.Run(outage.String(), func(t *testing.T) {
			inAccount(t, func(t *testing.T, a *account) {
				g := &grow{}
				g.proof = func(ctx context.Context) (rollout.Move, error) {
					_, err := g.desired(ctx)
					return rollout.Move{}, err
				}
				a.Inject(gateway.Fault{Operation: "SetDesiredCapacity", After: func(gateway.Call) {
					time.AfterFunc(outage, a.Inject(gateway.Fault{Service: "autoscaling", Failure: gateway.ErrorBefore}))
				}})
				j, _ := a.engine("first").Start(t.Context(), g)
				a.stored(j, want)
				time.Sleep(outage)
			})
		})
	}
}

func TestALookCannotWrite(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		g := &grow{}
		g.proof = func(ctx context.Context) (rollout.Move, error) { return rollout.Move{}, g.setDesired(ctx, 4) }
		_, err := a.engine("first").Start(t.Context(), g)
		says(t, err, "while checking a condition")
		a.original()
	})
}
