package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/inspect/drift"
	"rollcall/internal/usage"
)

func (a *app) ecsDriftCommand() *cobra.Command {
	var service ecsservice.Name
	cmd := &cobra.Command{
		Use:   "drift --cluster NAME [--service NAME]",
		Short: "Compare the digests that services run with what their tags name now",
		Long: `Compare the digests that services run with what their tags name now. Without
--service it covers the whole cluster. It only reads.

It exits 3 if a tag has moved, and otherwise 1 if it cannot tell for some container.`,
		Example: `  rollcall ecs drift --cluster prod
  rollcall ecs drift --cluster prod --service worker --json`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			name := ecsservice.Name{Cluster: cloud.LastPart(service.Cluster)}
			if name.Cluster == "" {
				return usage.Errorf("give --cluster")
			}
			if service.Service != "" {
				if name, err = service.Resolve(); err != nil {
					return err
				}
			}
			cfg, _, err := a.connect(cmd.Context(), service.Written()...)
			if err != nil {
				return err
			}
			found, err := drift.Check(cmd.Context(), cfg, name)
			if err == nil {
				err = report(a, found, driftLines(found)...)
			}
			switch {
			case err == nil && found.State == drift.Drifted:
				return checkFailedf("a tag has moved; `rollcall ecs deploy` follows it")
			case err == nil && found.State == drift.Unknown:
				return errors.New("cannot tell whether every tag is unchanged")
			}
			return err
		},
	}
	addServiceFlags(cmd, &service)
	return cmd
}

func driftLines(r drift.Report) (lines []string) {
	if len(r.Services) == 0 {
		return []string{"Cluster " + r.Cluster + " has no services."}
	}
	for _, s := range r.Services {
		if len(s.Containers) == 0 {
			lines = append(lines, fmt.Sprintf("%-9s  %s: %s", s.State, s.Name, cmp.Or(s.Reason, "it wants no tasks")))
		}
		for _, c := range s.Containers {
			image, _, _ := strings.Cut(c.Image, "@")
			var running []string
			for _, digest := range c.Running {
				running = append(running, images.Short(digest))
			}
			lines = append(lines, fmt.Sprintf("%-9s  %s/%s  %s  runs %s",
				c.State, s.Name, c.Name, image, cmp.Or(strings.Join(running, ", "), "an unknown digest")))
			if c.State == drift.Drifted {
				lines = append(lines, "           the tag now names "+images.Short(c.Latest))
			}
			if c.Reason != "" {
				lines = append(lines, "           cannot tell: "+c.Reason)
			}
			for _, digest := range c.Unpullable {
				lines = append(lines, "           warning: "+images.Short(digest)+" can no longer be pulled, so a task that stops cannot be replaced")
			}
		}
	}
	return lines
}
