package demo

import (
	"context"
	"slices"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/sandbox/ec2"
)

func patchStory() Story {
	return Story{
		Name:    "patch",
		Summary: "a dead AMI leaves a cluster as it was, and a good one then reaches every host",
		play:    playPatch,
	}
}

func playPatch(ctx context.Context, say narrator) (counts []Count, _ error) {
	table := config.Default().Table
	sb, err := sample.Empty(ctx, table)
	if err != nil {
		return nil, err
	}
	defer sb.Close()
	var (
		pool  *sample.Pool
		first []string
	)
	sb.Do(func() {
		pool = sample.AddPool(sb, sample.PoolOptions{Hosts: 2, Services: 2})
		pool.Template.AddVersion(ec2.Spec{AMI: ec2.DeadAMI})
		pool.Template.AddVersion(ec2.Spec{AMI: sample.NewAMI})
		first = pool.Group.InstanceIDs()
	})
	e, options := narratedEngine(sb, table, say), hostsreplace.Options{Group: pool.Group.Name, Timeout: 3 * time.Second}

	say("Two services share the two hosts of a group. Version 2 of its template has an AMI on which nothing starts.")
	if _, err := e.Start(ctx, hostsreplace.Replace{Options: options, Version: "2"}); err != nil {
		say("%v", err)
	}
	sb.Do(func() {
		_, launches := pool.Group.Next()
		counts = []Count{
			{"same hosts, after the dead AMI", oneIf(slices.Equal(pool.Group.InstanceIDs(), first)), 1},
			{"version launched, after it", launches, 1},
		}
	})

	say("Version 3 has a good AMI.")
	options.Timeout = timeLimit
	_, err = e.Start(ctx, hostsreplace.Replace{Options: options, Version: "3"})
	sb.Do(func() {
		patched := slices.DeleteFunc(pool.AMIs(), func(ami string) bool { return ami != sample.NewAMI })
		counts = append(counts, Count{"hosts in the group", len(pool.AMIs()), 2}, Count{"hosts on the good AMI", len(patched), 2},
			Count{"outages of a service", len(pool.Services[0].Outages) + len(pool.Services[1].Outages), 0})
	})
	return counts, err
}
