package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
)

// serviceFlags name an ECS service.
type serviceFlags struct{ cluster, service string }

func (f *serviceFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "`name` or ARN of the cluster")
	cmd.Flags().StringVar(&f.service, "service", "", "`name` or ARN of the service")
}

func (f *serviceFlags) name() (ecsservice.Name, error) {
	name := ecsservice.NameOf(f.cluster, f.service)
	if name.Cluster == "" || name.Service == "" {
		return name, usagef("give both --cluster and --service")
	}
	// A service's ARN also names its cluster, and the two must not disagree.
	if parts := strings.Split(f.service, "/"); len(parts) == 3 && parts[1] != name.Cluster {
		return name, usagef("--service is in cluster %q, but --cluster is %q", parts[1], name.Cluster)
	}
	return name, nil
}

// revisionFlags choose what an ECS rollout ships, and how long it may take.
type revisionFlags struct {
	definition string
	images     []string
	timeout    time.Duration
}

func (f *revisionFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.definition, "task-definition", "", "`FAMILY[:REVISION]` or ARN to ship")
	cmd.Flags().StringArrayVar(&f.images, "image", nil, "`[CONTAINER=]REFERENCE` to ship; may be repeated")
	f.addTimeout(cmd)
}

func (f *revisionFlags) addTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", 20*time.Minute, "how long each wait may take, beyond the service's own bake or termination wait")
}

func (f *revisionFlags) check() error {
	if f.timeout <= 0 {
		return usagef("--timeout must be above zero")
	}
	for _, image := range f.images {
		if _, err := images.Parse(image[strings.IndexByte(image, '=')+1:]); err != nil {
			return usagef("--image: %w", err)
		}
	}
	return nil
}

func addImagePointerFlag(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVar(into, "parameter", nil, "`[CONTAINER=]NAME` of the SSM parameter that holds the image; may be repeated")
}
