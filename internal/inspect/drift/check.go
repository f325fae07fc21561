package drift

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
)

// lookups is how many images are looked up at once.
const lookups = 4

// Report is the comparison of one service, or of a cluster's.
type Report struct {
	Cluster  string    `json:"cluster"`
	State    State     `json:"state"`
	Services []Service `json:"services"`
}

// Check compares one service, or every service of the cluster if its name is "".
// Tasks carry their images' names, so no task definition is read.
func Check(ctx context.Context, cfg aws.Config, name ecsservice.Name) (Report, error) {
	api := ecscluster.NewAPI(cfg)
	found, err := ecsservice.New(api, name).Matching(ctx)
	if err != nil {
		return Report{}, err
	}
	tasks, err := ecscluster.In(api, name.Cluster).OfService(ctx, name.Service, false)
	if err != nil {
		return Report{}, err
	}
	byService := map[string][]ecscluster.Task{}
	for _, t := range tasks {
		byService[t.Service] = append(byService[t.Service], t)
	}

	report := Report{Cluster: name.Cluster, State: Idle, Services: make([]Service, len(found))}
	resolver := images.NewResolver(cfg)
	var workers errgroup.Group
	workers.SetLimit(lookups)
	for i, service := range found {
		workers.Go(func() error {
			report.Services[i] = compare(ctx, resolver, service, byService[aws.ToString(service.ServiceName)])
			return ctx.Err()
		})
	}
	err = workers.Wait()
	slices.SortFunc(report.Services, func(a, b Service) int { return strings.Compare(a.Name, b.Name) })
	for _, s := range report.Services {
		report.State = worse(report.State, s.State)
	}
	return report, err
}

func compare(ctx context.Context, resolver *images.Resolver, service ecsservice.Service, tasks []ecscluster.Task) Service {
	s := Service{Name: aws.ToString(service.ServiceName), State: Idle, Containers: []Container{}}
	for _, c := range service.Containers(tasks) {
		s.Containers = append(s.Containers, Container{Container: c})
	}
	if len(s.Containers) == 0 && service.DesiredCount > 0 {
		s.State, s.Reason = Unknown, "none of its current tasks is running"
	}
	for i := range s.Containers {
		s.Containers[i].compare(ctx, resolver)
		s.State = worse(s.State, s.Containers[i].State)
	}
	return s
}
