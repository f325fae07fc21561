package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/inspect/rightsize"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// maxTaskSize is beyond any instance, in CPU units and in MiB.
const maxTaskSize = 1 << 26

func (a *app) rightsizeCommand() *cobra.Command {
	var (
		q       rightsize.Question
		service ecsservice.Name
	)
	cmd := &cobra.Command{
		Use:   "rightsize",
		Short: "Find the cheapest instance types that seat exactly one task",
		Long: `Find the cheapest current-generation instance types that seat exactly one task.
With a service, its daemon tasks are counted and the saving is shown. It changes nothing.`,
		Example: `  rollcall ecs rightsize --task-definition api:2
  rollcall ecs rightsize --cluster prod --service api --cpu 1024 --memory 3500`,
	}
	flags := cmd.Flags()
	flags.StringVar(&q.TaskDefinition, "task-definition", "", "the task, as `FAMILY[:REV]` or an ARN (default: the service's)")
	flags.IntVar(&q.CPU, "cpu", 0, "the task's CPU `units`, 1024 to a vCPU")
	flags.IntVar(&q.MemoryMiB, "memory", 0, "the task's memory in `MiB`")
	addServiceFlags(cmd, &service)
	flags.StringVar(&q.Architecture, "architecture", "", "x86_64 or arm64 (default: the task's, or today's hosts', or x86_64)")
	limit := flags.Int("limit", 10, "how many types to show; 0 shows all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if service != (ecsservice.Name{}) {
			if q.Service, err = service.Resolve(); err != nil {
				return err
			}
		}
		q.Architecture = strings.ToLower(q.Architecture)
		if err := checkQuestion(q, flags.Changed("cpu") || flags.Changed("memory"), *limit); err != nil {
			return err
		}
		cfg, _, err := a.connect(cmd.Context(), append(service.Written(), cloud.TaskDefinition.Named(usage.TaskDefinition, q.TaskDefinition))...)
		if err != nil {
			return err
		}
		advice, err := rightsize.Ask(cmd.Context(), cfg, q)
		if err != nil {
			return err
		}
		if *limit > 0 {
			advice.Candidates = advice.Candidates[:min(*limit, len(advice.Candidates))]
		}
		if err := report(a, advice, adviceLines(advice)...); err != nil || advice.Fits() {
			return err
		}
		return checkFailedf("no current %s instance type in %s can run a task of %s", advice.Task.Architecture, cfg.Region, advice.Task.Resources)
	}
	return cmd
}

func checkQuestion(q rightsize.Question, sized bool, limit int) error {
	switch {
	case sized && q.TaskDefinition != "":
		return usage.Errorf("pass --task-definition, or --cpu and --memory, but not both")
	case sized && (min(q.CPU, q.MemoryMiB) < 1 || max(q.CPU, q.MemoryMiB) > maxTaskSize):
		return usage.Errorf("--cpu and --memory go together, and each must be from 1 to %d", maxTaskSize)
	case !sized && q.TaskDefinition == "" && q.Service == ecsservice.Name{}:
		return usage.Errorf("name the task: --task-definition, or --cpu and --memory, or --cluster and --service")
	case q.Architecture != "" && q.Architecture != rightsize.X86 && q.Architecture != rightsize.ARM:
		return usage.Errorf("--architecture must be %s or %s", rightsize.X86, rightsize.ARM)
	case limit < 0:
		return usage.Errorf("--limit must be 0 or more")
	}
	return nil
}

func adviceLines(a *rightsize.Advice) []string {
	lines := []string{fmt.Sprintf("A task takes %s, on %s.", a.Task.Resources, a.Task.Architecture)}
	if a.Daemons != (ecscluster.Resources{}) {
		lines = append(lines, fmt.Sprintf("Daemon tasks take %s of every host.", a.Daemons))
	}
	if t := a.Today; t != nil {
		lines = append(lines, fmt.Sprintf("Today: %s on %s of type %s%s.",
			text.Count(t.Tasks, "task"), text.Count(t.Hosts, "host"), t.InstanceType, hourly(t.HourlyUSD)))
	}
	lines = append(lines, "")
	if len(a.Candidates) == 0 {
		lines = append(lines, "No type seats exactly one.")
	} else {
		lines = append(lines, columns(candidateRows(a.Candidates))...)
	}
	var notes []string
	if c := a.Roomier; c != nil {
		notes = append(notes, fmt.Sprintf("%s seats %d, yet comes first by %s%s.", c.Name, c.Seats, a.RankedBy, priceWords(*c)))
	}
	if s := a.Smaller; s != nil {
		notes = append(notes, fmt.Sprintf("A slightly smaller task, of %s, would fit %s%s.", s.Task, s.Name, priceWords(s.Candidate)))
	}
	if notes = append(notes, a.Notes...); len(notes) > 0 {
		lines = append(append(lines, ""), notes...)
	}
	return lines
}

func candidateRows(candidates []rightsize.Candidate) [][]string {
	rows := [][]string{{"TYPE", "VCPUS", "MIB", "FOR TASKS", "", "", ""}}
	for _, c := range candidates {
		var price, saving, remark string
		if c.HourlyUSD > 0 {
			rows[0][4], price = "$/HOUR", fmt.Sprintf("%.4f", c.HourlyUSD)
		}
		if c.MonthlySavingUSD != nil {
			rows[0][5], saving = "SAVES $/MONTH", fmt.Sprintf("%.2f", *c.MonthlySavingUSD)
		}
		if c.Burstable {
			remark = "burstable"
		}
		rows = append(rows, []string{
			c.Name, strconv.Itoa(c.VCPUs), strconv.Itoa(c.MemoryMiB), "~" + strconv.Itoa(c.Registers.MemoryMiB), price, saving, remark,
		})
	}
	return rows
}

func priceWords(c rightsize.Candidate) string {
	if saving := c.MonthlySavingUSD; saving != nil && *saving > 0 {
		return fmt.Sprintf("%s, saving $%.2f a month", hourly(c.HourlyUSD), *saving)
	}
	return hourly(c.HourlyUSD)
}

func hourly(usd float64) string {
	if usd == 0 {
		return ""
	}
	return fmt.Sprintf(", at $%.4f an hour", usd)
}
