// Package rightsize finds the cheapest instance types that seat exactly one of
// an ECS task. It changes nothing.
package rightsize

import (
	"cmp"
	"math"
	"slices"

	"rollcall/internal/cloud/ecscluster"
)

const (
	hoursInMonth = 730
	// slightly is the least share of its size that a task is advised to shrink to.
	slightly = 0.8
)

// Type is an instance type.
type Type struct {
	Name      string `json:"instance_type"`
	VCPUs     int    `json:"vcpus"`
	MemoryMiB int    `json:"memory_mib"`
	// Registers estimates what it offers ECS.
	Registers ecscluster.Resources `json:"registers"`
	Burstable bool                 `json:"burstable"`
	// HourlyUSD is 0 if it is not known.
	HourlyUSD float64 `json:"hourly_usd,omitempty"`
}

// Candidate is a type that the task fits.
type Candidate struct {
	Type
	Seats int `json:"seats"`
	// MonthlySavingUSD compares a host for each task with today's hosts. It can be negative.
	MonthlySavingUSD *float64 `json:"monthly_saving_usd,omitempty"`
}

// Smaller is a cheaper host, and the size of task that would fit it.
type Smaller struct {
	Candidate
	Task ecscluster.Resources `json:"task"`
}

// Today is where a service runs now.
type Today struct {
	// InstanceType is the commonest among the hosts.
	InstanceType string `json:"instance_type"`
	Hosts        int    `json:"hosts"`
	Tasks        int    `json:"tasks"`
	// HourlyUSD is for all the hosts, and 0 unless each has a price.
	HourlyUSD float64 `json:"hourly_usd,omitempty"`
}

// Ranking is the order of the candidates.
type Ranking string

// The rankings.
const (
	ByPrice Ranking = "price"
	BySize  Ranking = "size"
)

// Advice is the answer, with what it was worked out from.
type Advice struct {
	TaskDefinition string           `json:"task_definition,omitempty"`
	Task           ecscluster.Needs `json:"task"`
	// Daemons is what daemon tasks take of every host.
	Daemons  ecscluster.Resources `json:"daemons"`
	Today    *Today               `json:"today,omitempty"`
	RankedBy Ranking              `json:"ranked_by"`
	// Candidates seat exactly one task, best first.
	Candidates []Candidate `json:"candidates"`
	// Roomier seats several, yet ranks before every candidate.
	Roomier *Candidate `json:"roomier,omitempty"`
	Smaller *Smaller   `json:"smaller,omitempty"`
	Notes   []string   `json:"notes,omitempty"`
}

// Fits reports whether any type can run the task.
func (a *Advice) Fits() bool { return len(a.Candidates) > 0 || a.Roomier != nil }

// choose fills in the answer from the types on offer.
func (a *Advice) choose(types []Type) {
	a.Candidates = []Candidate{}
	for _, t := range slices.SortedFunc(slices.Values(types), rank) {
		room := t.Registers.Minus(a.Daemons)
		c := Candidate{Type: t, Seats: a.Task.Seats(room), MonthlySavingUSD: a.Today.saving(t)}
		switch {
		case c.Seats == 1:
			a.Candidates = append(a.Candidates, c)
		case a.Fits():
		case c.Seats > 1:
			a.Roomier = &c
		case a.Smaller == nil:
			if task, ok := shrink(a.Task, room); ok {
				c.Seats = task.Seats(room)
				a.Smaller = &Smaller{c, task.Resources}
			}
		}
	}
}

// rank puts the cheapest first, and those with no price last, smallest first.
func rank(a, b Type) int {
	return cmp.Or(
		cmp.Compare(cmp.Or(a.HourlyUSD, math.MaxFloat64), cmp.Or(b.HourlyUSD, math.MaxFloat64)),
		cmp.Compare(a.Registers.GPUs, b.Registers.GPUs), cmp.Compare(a.MemoryMiB, b.MemoryMiB), cmp.Compare(a.VCPUs, b.VCPUs),
		cmp.Compare(a.Name, b.Name),
	)
}

// shrink cuts a task down to the room, if that takes only a little. Registered
// memory is an estimate, so a size that someone will adopt leaves 5% more free.
func shrink(task ecscluster.Needs, room ecscluster.Resources) (ecscluster.Needs, bool) {
	smaller := task
	smaller.CPU = min(task.CPU, room.CPU)
	if task.MemoryMiB > room.MemoryMiB {
		smaller.MemoryMiB = room.MemoryMiB * 95 / 100 / 50 * 50
	}
	return smaller, smaller.Seats(room) > 0 &&
		float64(smaller.CPU) >= slightly*float64(task.CPU) && float64(smaller.MemoryMiB) >= slightly*float64(task.MemoryMiB)
}

func (today *Today) saving(t Type) *float64 {
	if today == nil || today.HourlyUSD == 0 || t.HourlyUSD == 0 {
		return nil
	}
	cents := math.Round((today.HourlyUSD - float64(today.Tasks)*t.HourlyUSD) * hoursInMonth * 100)
	return new(float64(int64(cents)) / 100) // by way of an integer, which has no minus zero
}
