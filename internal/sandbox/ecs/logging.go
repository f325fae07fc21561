package ecs

import (
	"cmp"

	"rollcall/internal/sandbox/logs"
	"rollcall/internal/sandbox/world"
)

// logging is where a container's output goes.
type logging struct {
	Name             string
	LogConfiguration struct {
		LogDriver string
		Options   struct {
			Group  string `json:"awslogs-group"`
			Region string `json:"awslogs-region"`
			Prefix string `json:"awslogs-stream-prefix"`
		}
	}
}

// runtimeID is Docker's id of a container.
func (t *Task) runtimeID(container string) string { return t.ID + "-" + container }

// log writes a container's output, if its driver is awslogs. The name "" stands for the first.
func (t *Task) log(container string, lines ...string) {
	container = cmp.Or(container, t.Definition.containers[0].Name)
	for _, l := range t.Definition.logging {
		if l.Name != container || l.LogConfiguration.LogDriver != "awslogs" {
			continue
		}
		options := l.LogConfiguration.Options
		stream := logs.Stream{Region: cmp.Or(options.Region, world.Region), Group: options.Group, Name: t.runtimeID(container)}
		if options.Prefix != "" {
			stream.Name = options.Prefix + "/" + container + "/" + t.ID
		}
		t.cluster.s.logs.Write(stream, lines...)
	}
}

// logStart is what a service's task says as it starts.
func (t *Task) logStart() {
	t.log("", "listening on port 80")
	switch {
	case t.crashing:
		t.log("", "panic: DATABASE_URL is not a URL")
	case t.health.failing:
		t.log("", "GET /health 500: cannot load the templates")
	}
}
