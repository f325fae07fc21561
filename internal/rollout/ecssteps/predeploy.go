package ecssteps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

const (
	// foundFor is well inside the hour for which ECS shows a task that has stopped, since clocks differ.
	foundFor = 45 * time.Minute
	// shownWithin is how long AWS says that a new task may take to show.
	shownWithin = 5 * time.Minute

	maxProgram, maxStartedBy = 60, 128
)

// OneOff is the stored state of a pre-deploy task. The command is not in it: that may hold a secret, and nothing in the table is run.
type OneOff struct {
	// Program is the command's first word, for people.
	Program     string        `json:"program"`
	Fingerprint string        `json:"fingerprint"`
	Container   string        `json:"container"`
	Limit       time.Duration `json:"limit"`
	// Definition is set once the task may have been asked for.
	Definition string    `json:"definition,omitempty"`
	ARN        string    `json:"arn,omitempty"`
	Started    time.Time `json:"started,omitzero"`
	// Refusal is why ECS answered with no task.
	Refusal string  `json:"refusal,omitempty"`
	Outcome outcome `json:"outcome,omitempty"`

	command PreDeploy
}

// outcome is "" until the task is known to have ended.
type outcome string

const (
	passed    outcome = "passed"
	notPassed outcome = "failed"
	// neverRan is for a task that stopped before its container started.
	neverRan outcome = "never_ran"
	// untold is for a task of which ECS knows nothing any more.
	untold outcome = "unknown"
)

// Asked reports whether the task may have been asked for.
func (t *OneOff) Asked() bool { return t.Definition != "" }

func (t *OneOff) mayHaveRun() bool { return t.Asked() && t.Refusal == "" && t.Outcome != neverRan }

// lasting says what no undo takes back. It notes the outcome of a task that has just ended, before ECS forgets that.
func (s *Deployer) lasting(ctx context.Context, t *OneOff) string {
	if t == nil {
		return ""
	}
	if t.Outcome == "" && t.ARN != "" {
		_, _ = (&preDeployment{Deployer: s, OneOff: t}).read(ctx) // if it fails, what was last known will do
	}
	task := strings.TrimSpace("the pre-deploy task " + cloud.LastPart(t.ARN))
	switch {
	case t.Outcome == passed:
		return task + " has run, and what it changed is not undone"
	case t.Outcome == notPassed:
		return task + " has run, and may have done part of its work, which is not undone"
	case t.Outcome == untold:
		return task + " may have run, and nothing that it changed is undone"
	case !t.mayHaveRun():
		return ""
	case t.ARN == "":
		return task + " may have been started. If so, it is left running"
	}
	return task + " is left running, since stopping it could leave its work half done"
}

// PreDeploySteps has the step of a shipment's task, if it has one. The guard, if not nil, is a goal that must hold all the while.
func (s *Deployer) PreDeploySteps(sh *Shipment, shipped func() string, guard func(*rollout.Run) rollout.Look) []rollout.Step {
	t := sh.PreDeploy
	if t == nil {
		return nil
	}
	return []rollout.Step{{
		Name: "pre-deploy", Needs: usage.PreDeploy,
		Says: fmt.Sprintf("run the pre-deploy command (%s) once, in the container %s of a one-off task", t.Program, t.Container),
		Do: func(ctx context.Context, r *rollout.Run) error {
			p := &preDeployment{Deployer: s, OneOff: t, run: r, release: &sh.Release, definition: shipped()}
			if guard != nil {
				p.guard = guard(r)
			}
			return p.do(ctx)
		},
		Undo: func(ctx context.Context, r *rollout.Run) error {
			(&preDeployment{Deployer: s, OneOff: t, run: r}).lookOnce(ctx)
			return context.Cause(ctx)
		},
	}}
}

// preDeployment is one run of the step.
type preDeployment struct {
	*Deployer
	*OneOff
	run        *rollout.Run
	release    *Release
	definition string
	guard      rollout.Look
}

// starter is the same for all of a service's pre-deploy tasks, and group tells the rollouts apart.
func (p *preDeployment) starter() string {
	return text.Head("rollcall/"+p.Service.Service, maxStartedBy)
}
func (p *preDeployment) group() string { return "rollcall:" + p.run.ID() }

func (p *preDeployment) do(ctx context.Context) error {
	if p.Outcome == passed {
		return nil
	}
	err := p.start(ctx)
	switch {
	case errors.Is(err, rollout.ErrUntraceable):
		return p.ask("the pre-deploy task may have run: " + err.Error())
	case err != nil:
		return err
	case p.Refusal != "":
		return fmt.Errorf("ECS started no pre-deploy task: %s", p.Refusal)
	}
	p.run.Supplied()
	p.run.Record("the pre-deploy task %s runs %s", cloud.LastPart(p.ARN), cloud.LastPart(p.Definition))
	task, err := p.await(ctx)
	if err != nil || p.Outcome == passed {
		return err
	}
	// It is not blamed on the version, since the database may be at fault.
	failure := fmt.Errorf("the pre-deploy task %s failed: %s", task.ID(), text.Head(strings.TrimPrefix(task.Ending, "; "), maxEnding))
	return p.withLog(ctx, p.run, failure, task, p.Container)
}

// ask pauses for good. A rerun by a pipeline is no answer, so only an abort ends the pause.
func (p *preDeployment) ask(what string) error {
	p.Outcome = untold
	return rollout.WithTrouble(journal.Forgotten,
		rollout.Pause("%s. rollcall cannot tell whether it passed, so it neither runs it again nor deploys", what))
}

func (p *preDeployment) start(ctx context.Context) error {
	call := p.call()
	if sent, err := p.run.Landed(ctx, call); sent || err != nil {
		return err
	}
	p.Definition = ""
	switch {
	case !p.command.given():
		return rollout.Pause("the pre-deploy command is never stored, and must be given again")
	case p.command.fingerprint() != p.Fingerprint:
		return rollout.Pause("this is not the pre-deploy command that the rollout began with, which runs %s", p.Program)
	}
	if err := p.run.Wait(ctx, "turn", p.Limit, p.whileGuarded(p.turn)); err != nil {
		return pauseIfLate(err)
	}
	p.Definition = p.definition
	return p.run.Once(ctx, call)
}

// turn is the goal that nobody has deployed since the plan, and that no earlier rollout's task still runs.
func (p *preDeployment) turn(ctx context.Context) (rollout.Move, error) {
	if p.release.Displaces == "" { // making way would touch the service
		if move, err := p.Deployer.turn(p.release)(ctx); !move.Reached() || err != nil {
			return move, err
		}
	}
	earlier, err := p.Cluster.StartedBy(ctx, p.starter())
	if len(earlier) > 0 {
		return rollout.Await("an earlier pre-deploy task, %s, is still running", earlier[0].ID()), err
	}
	return rollout.Move{}, err
}

func (p *preDeployment) call() rollout.Call {
	return rollout.Call{Name: "pre-deploy", FoundFor: foundFor, Find: p.find, Send: p.send}
}

func (p *preDeployment) find(ctx context.Context) (bool, error) {
	if p.ARN != "" || p.Refusal != "" {
		return true, nil
	}
	family, _, _ := strings.Cut(cloud.LastPart(p.Definition), ":")
	tasks, err := p.Cluster.OfFamily(ctx, family)
	if i := slices.IndexFunc(tasks, func(t ecscluster.Task) bool { return t.Group == p.group() }); i >= 0 {
		p.ARN, p.Started = tasks[i].ARN, tasks[i].Created.UTC()
	}
	return p.ARN != "", err
}

func (p *preDeployment) send(ctx context.Context) error {
	service, err := p.Service.Get(ctx)
	if err != nil {
		return err
	}
	words, _ := p.command.words() // its fingerprint is that of a sound one
	p.Started = time.Now().UTC()
	p.ARN, p.Refusal, err = p.Service.Run(ctx, service, ecsservice.OneOff{
		Override: ecsservice.Override{Container: p.Container, Command: words}, Definition: p.definition,
		Token: "rollcall-" + p.run.ID(), StartedBy: p.starter(), Group: p.group(),
	})
	p.Refusal = text.Head(p.Refusal, maxEnding)
	if p.ARN != "" {
		p.run.Supplied()
	}
	return err
}

var errForgotten = errors.New("ECS no longer shows it")

// await returns the task once it has stopped.
func (p *preDeployment) await(ctx context.Context) (task ecscluster.Task, _ error) {
	log := &follower{Deployer: p.Deployer, run: p.run, container: p.Container}
	defer log.end()
	err := p.run.Wait(ctx, "task", p.Limit, p.whileGuarded(func(ctx context.Context) (move rollout.Move, err error) {
		if task, err = p.read(ctx); err != nil {
			return move, err
		}
		log.begin(task)
		switch {
		case task.Stopped():
			return move, nil
		case task.Status != ecscluster.Missing:
			return rollout.Await("the pre-deploy task is %s", task.Status), nil
		case time.Since(p.Started) < p.run.Scaled(shownWithin):
			return rollout.Await("ECS does not show the pre-deploy task yet"), nil
		}
		return move, rollout.Suspect(errForgotten)
	}))
	switch {
	case errors.Is(err, errForgotten):
		return task, p.ask(fmt.Sprintf("the pre-deploy task %s was started, and %s", task.ID(), errForgotten))
	case err != nil && ctx.Err() == nil && !cloud.Transient(err):
		return task, rollout.Pause("%w", err) // an undo would let the next try run it again, perhaps beside this one
	}
	return task, err
}

// read notes the outcome if the task has one.
func (p *preDeployment) read(ctx context.Context) (ecscluster.Task, error) {
	found, err := p.Cluster.Tasks(ctx, []string{p.ARN})
	if err != nil {
		return ecscluster.Task{}, err
	}
	if found[0].Status != ecscluster.Missing {
		p.Outcome = outcomeOf(found[0], p.Container)
	} else if time.Since(p.Started) > foundFor {
		p.Outcome = cmp.Or(p.Outcome, untold)
	}
	return found[0], nil
}

// outcomeOf asks for the stop code too, since a command may exit 0 on the SIGTERM of a StopTask or a Spot interruption.
func outcomeOf(task ecscluster.Task, container string) outcome {
	code := task.Container(container).ExitCode
	switch {
	case !task.Stopped():
		return ""
	case code != nil && *code == 0 && task.StopCode == types.TaskStopCodeEssentialContainerExited:
		return passed
	case code == nil && task.StopCode == types.TaskStopCodeTaskFailedToStart:
		return neverRan
	}
	return notPassed
}

// lookOnce is all that an undo does. It learns what to say of the task, and no failure of that holds the undo up.
func (p *preDeployment) lookOnce(ctx context.Context) {
	if p.Outcome != "" || !p.Asked() {
		return
	}
	switch sent, err := p.run.Landed(ctx, p.call()); {
	case errors.Is(err, rollout.ErrUntraceable):
		p.Outcome = untold
	case err == nil && !sent:
		p.Definition = ""
	case p.ARN != "":
		_, _ = p.read(ctx)
	}
}

func (p *preDeployment) whileGuarded(look rollout.Look) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		if p.guard != nil {
			if move, err := p.guard(ctx); !move.Reached() || err != nil {
				return move, err
			}
		}
		return look(ctx)
	}
}

func pauseIfLate(err error) error {
	if _, late := errors.AsType[*rollout.DeadlineError](err); late {
		return rollout.Pause("%w", err)
	}
	return err
}
