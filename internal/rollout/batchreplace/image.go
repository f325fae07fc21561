package batchreplace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/usage"
)

// checkAMI catches what Batch would call VALID, and then never run a job on.
func (q planner) checkAMI(ctx context.Context, blue awsbatch.Environment) error {
	ec2 := ec2instance.New(q.session.AWS())
	ami, err := q.nextAMI(ctx, ec2, blue.Resources)
	if !isAMI(ami) || err != nil {
		return err
	}
	image, err := ec2.Image(ctx, ami)
	switch {
	case err != nil:
		return err
	case image.State == "":
		return fmt.Errorf("there is no AMI %s that this account can use in this region", ami)
	case image.State != "available":
		return fmt.Errorf("the AMI %s is %s, not available", ami, image.State)
	}
	needed, err := architectures(ctx, ec2, blue.Resources)
	if err == nil && len(needed) > 0 && !slices.Contains(needed, image.Architecture) {
		return fmt.Errorf("the AMI %s is for %s, but %s runs on %s: %s",
			ami, image.Architecture, blue.Name, strings.Join(needed, " or "), useNewQueue)
	}
	return err
}

// nextAMI is the one that the request or a floating launch template brings, or "".
func (q planner) nextAMI(ctx context.Context, ec2 *ec2instance.Client, r awsbatch.Resources) (string, error) {
	floats := r.LaunchTemplate != nil && slices.Contains(r.FloatingTemplates(), r.LaunchTemplate.Template)
	if q.AMI != "" || r.AMIs()[0] != "" || !floats {
		return q.AMI, nil
	}
	launch, err := ec2.Launch(ctx, r.LaunchTemplate.Template)
	return launch.AMI, err
}

// architectures asks EC2 where it can, and otherwise goes by the names of the families.
func architectures(ctx context.Context, ec2 *ec2instance.Client, r awsbatch.Resources) ([]string, error) {
	for _, name := range r.InstanceTypes {
		if architecture, ok := strings.CutPrefix(name, "default_"); ok {
			return []string{architecture}, nil
		}
		if strings.Contains(name, ".") { // not a whole family
			hardware, err := ec2.Hardware(ctx, name)
			return hardware.Architectures, err
		}
	}
	if ami := r.AMIs()[0]; isAMI(ami) {
		image, err := ec2.Image(ctx, ami)
		return strings.Fields(image.Architecture), err
	}
	return strings.Fields(r.Architecture()), nil
}

// useNewQueue is the way to another architecture or platform.
const useNewQueue = "a queue cannot list both, so leave these as they are, and add a second environment with a queue of its own " +
	"(and in Terraform, a handover of its own). Send new jobs there, and remove the first ones once their jobs have ended"

// checkOverrides refuses an AMI that some of the instances would not get.
func (q planner) checkOverrides(ctx context.Context, blue awsbatch.Environment) error {
	if q.AMI == "" || blue.Resources.LaunchTemplate == nil {
		return nil
	}
	for _, override := range blue.Resources.LaunchTemplate.Overrides {
		launch, err := ec2instance.New(q.session.AWS()).Launch(ctx, override)
		if err != nil {
			return err
		}
		if launch.AMI != "" && launch.AMI != q.AMI {
			return fmt.Errorf("the launch template override %s names the AMI %s, which beats %s: "+
				"put the new AMI in that template, or take its own out",
				override, launch.AMI, usage.AMI)
		}
	}
	return nil
}

// checkImageType refuses a copy that Batch would.
func (q planner) checkImageType(ctx context.Context, blue awsbatch.Environment) error {
	if q.AMI != "" || !blue.Resources.UsesAmazonLinux2() {
		return nil
	}
	if t := blue.Resources.LaunchTemplate; t != nil {
		if launch, err := ec2instance.New(q.session.AWS()).Launch(ctx, t.Template); launch.AMI != "" || err != nil {
			return err
		}
	}
	return fmt.Errorf("%s uses Batch's own Amazon Linux 2 image, with which no environment can be created any more: give %s too",
		blue.Name, usage.AMI)
}
