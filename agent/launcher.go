package agent

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/go-hclog"

	"rollcall/agent/launch"
	"rollcall/agent/scaleout"
	"rollcall/internal/fleet/roster"
)

func (a *Agent) newLauncher(j *jobs, cfg aws.Config, instance string, log hclog.Logger) *launch.Launcher {
	opts := launch.Options{
		Settings: a.config.Launch, AWS: cfg, Instance: instance, Boot: a.env.BootID, StateDir: a.config.StateDir, Now: j.clock.Now,
		Host: a.host, Shell: a.env.Shell, UserDataRuns: a.env.UserDataRuns,
		AgentRuns: func(ctx context.Context) bool {
			running, _, _ := a.env.CodeDeployAgent.Running(ctx) // with no deployment group, nothing says that it should
			return running
		},
		Tell: func(l roster.Launch) {
			for _, self := range j.records {
				self.SetLaunch(l)
			}
		},
		HookLoop: a.monitor.Loop("launch-hook", slowLoopLimit, log),
	}
	if a.config.Launch.ReadyCheck != "" {
		opts.CheckLoop = a.monitor.Loop("ready-check", slowLoopLimit, log)
	}
	return launch.New(opts)
}

// host tells the launch what the other jobs know. It reports from memory.
func (a *Agent) host() launch.Host {
	j := a.jobs.Load()
	self := j.records[0].View()
	host := launch.Host{NodeStatus: a.Status().NodeStatus, Stored: self.Stored, Unconfigured: a.fleet.Unconfigured(self.Presence)}
	if j.rollCalls == nil {
		host.Installed = true
		return host
	}
	stages := j.rollCalls.Stages()
	first, lacking := stages[0], scaleout.Lacking(stages)
	host.Installed, host.InService = lacking == nil, first.Verdict.InService
	host.NeedsInService = lacking != nil && lacking.Verdict.NeedsInService
	host.Holds, host.Hook = first.Holds, first.Hook
	if first.Proven {
		host.Holds = roster.SomeHeld // that leader speaks for it no more
	}
	return host
}
