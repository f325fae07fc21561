package acceptance

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"rollcall/internal/tests/acceptance/owned"
)

// The names that the stories give the examples.
const (
	function    = owned.Prefix + "thumbs"
	site        = owned.Prefix + "site"
	application = owned.Prefix + "shop"
	fleet       = application + "-web"
	api         = owned.Prefix + "api"
	environment = owned.Prefix + "crunch"
	queue       = owned.Prefix + "jobs"
)

var lambdaStory = story{
	"lambda",
	grants{[]string{"lambda-release"}, "--function " + function + " --bucket BUCKET"},
	func(t *telling) []step {
		var first string
		release := func(ctx context.Context, label string) error {
			code := fmt.Sprintf("def handle(event, context):\n    return %q\n", label)
			if err := write(t.path("function", "main.py"), []byte(code)); err != nil {
				return err
			}
			return t.converge(ctx, variables{"name": function, "bucket": t.bucket(), "source_dir": t.path("function"), "label": label})
		}
		return []step{
			{"the first apply gives the alias a version", func(ctx context.Context) (err error) {
				first, err = t.servesOtherThan(ctx, release(ctx, "v1"), t.aliasCode, "")
				return err
			}},
			{"the second release moves the alias", func(ctx context.Context) error {
				_, err := t.servesOtherThan(ctx, release(ctx, "v2"), t.aliasCode, first)
				return err
			}},
			{"a rollback by the CLI brings the first code back", func(ctx context.Context) error {
				return t.servesExactly(ctx, t.rollcall(ctx, "lambda rollback --function "+function), t.aliasCode, first)
			}},
			{"the next apply does not undo the rollback", func(ctx context.Context) error {
				_, err := t.apply(ctx, nil)
				return t.servesExactly(ctx, err, t.aliasCode, first)
			}},
		}
	},
}

var fargateStory = story{
	"fargate",
	grants{[]string{"ecs-deploy"}, "--cluster " + owned.Prefix + "stage --service " + site + "-* --role " + owned.Prefix + "stage-execution"},
	func(t *telling) []step {
		var first string
		all, worker := t.digestOf(t.stage.Cluster, site+"-staging", site+"-web", site+"-worker"), t.digestOf(t.stage.Cluster, site+"-worker")
		return []step{
			{"the first apply starts three services", func(ctx context.Context) (err error) {
				first, err = t.servesOtherThan(ctx, t.converge(ctx, variables{
					"region": t.aws.Region, "name": site, "cluster": t.stage.Cluster, "image": t.Images[0], "migrate": "true",
					"execution_role_arn": t.stage.ExecutionRole,
					"network":            variables{"subnet_ids": t.stage.Subnets, "security_group_ids": t.stage.SecurityGroups, "public_ip": true},
				}), all, "")
				return err
			}},
			{"a migration that fails keeps the new image out", func(ctx context.Context) error {
				if said, err := t.apply(ctx, variables{"image": t.Images[1], "migrate": "false"}); err == nil || !exitedOne.MatchString(said) {
					return errors.Join(errors.New("the apply was meant to fail with the migration's exit code"), err)
				}
				return t.servesExactly(ctx, nil, all, first)
			}},
			{"one that passes lets it into every service", func(ctx context.Context) error {
				_, err := t.servesOtherThan(ctx, t.converge(ctx, variables{"migrate": "true"}), all, first)
				return err
			}},
			{"a rollback by the CLI brings the first image back", func(ctx context.Context) error {
				return t.servesExactly(ctx, t.rollcall(ctx, "ecs rollback --cluster "+t.stage.Cluster+" --service "+site+"-worker"), worker, first)
			}},
		}
	},
}

// exitedOne reads through the line breaks that Terraform puts into an error.
var exitedOne = regexp.MustCompile(`exited\s+1\b`)

var fleetStory = story{
	"codedeploy-fleet",
	grants{[]string{"operator", "codedeploy-release"}, "--codedeploy-application " + application + " --codedeploy-group web --bucket BUCKET"},
	func(t *telling) []step {
		var firstHosts string
		hosts := t.hostsOf(fleet)
		return []step{
			{"the first apply releases to a new group", func(ctx context.Context) (err error) {
				err = t.converge(ctx, variables{
					"region": t.aws.Region, "table": table, "package": t.stage.Package, "subnet_ids": t.stage.Subnets, "ami_id": t.stage.LinuxAMI,
					"application": application, "revision_bucket": t.bucket(), "revision": "1.zip",
				})
				firstHosts, err = t.servesOtherThan(ctx, t.servesExactly(ctx, err, t.installed, "1.zip"), hosts, "")
				return err
			}},
			{"a group that replaces it gets the code by itself", func(ctx context.Context) error {
				_, err := t.servesOtherThan(ctx, t.converge(ctx, variables{"instance_type": "t3.medium"}), hosts, firstHosts)
				return t.servesExactly(ctx, err, t.installed, "1.zip")
			}},
			{"the second release reaches every host", func(ctx context.Context) error {
				return t.servesExactly(ctx, t.converge(ctx, variables{"revision": "2.zip"}), t.installed, "2.zip")
			}},
			{"a rollback by the CLI brings the first revision back", func(ctx context.Context) error {
				return t.servesExactly(ctx, t.rollcall(ctx, "codedeploy rollback --application "+application+" --group web"), t.installed, "1.zip")
			}},
		}
	},
}

var ecsHostsStory = story{
	"ecs-service",
	grants{
		[]string{"operator", "ecs-deploy", "ecs-replace"},
		"--cluster " + api + " --service " + api + " --asg " + api + "-hosts --role " + api + "-* " +
			"--codedeploy-application " + api + " --codedeploy-group " + api,
	},
	func(t *telling) []step {
		var firstImage, firstHost string
		image, host := t.digestOf(api, api), t.hostsOf(api)
		return []step{
			{"the first apply starts a task on a host", func(ctx context.Context) (err error) {
				firstImage, err = t.servesOtherThan(ctx, t.converge(ctx, variables{
					"region": t.aws.Region, "table": table, "package": t.stage.Package, "subnet_ids": t.stage.Subnets, "ami_id": t.stage.ECSAMI,
					"name": api, "cluster": api, "image": t.Images[0], "size": 1,
				}), image, "")
				firstHost, err = t.servesOtherThan(ctx, err, host, "")
				return err
			}},
			{"a new image goes onto a fresh host, and the old host goes", func(ctx context.Context) error {
				_, err := t.servesOtherThan(ctx, t.converge(ctx, variables{"image": t.Images[1]}), image, firstImage)
				_, err = t.serves(ctx, err, host, "one host other than "+firstHost, func(seen string) bool {
					return seen != firstHost && len(strings.Fields(seen)) == 1
				})
				return err
			}},
		}
	},
}

var batchStory = story{
	"batch",
	grants{[]string{"batch-handover"}, "--environment " + environment + " --queue " + queue + " --canary " + owned.Prefix + "stage"},
	func(t *telling) []step {
		var first string
		return []step{
			{"the first apply gives the queue an environment", func(ctx context.Context) (err error) {
				first, err = t.servesOtherThan(ctx, t.converge(ctx, variables{
					"name": environment, "queue_name": queue, "instance_types": []string{"m5.large"}, "ami_id": t.stage.ECSAMI,
					"instance_profile_arn": t.stage.InstanceProfile, "subnet_ids": t.stage.Subnets, "security_group_ids": t.stage.SecurityGroups,
					"canary_job_definition": t.stage.JobDefinition, "instance_tags": variables{"Name": environment},
				}), t.queueEnvironment, "")
				return err
			}},
			{"a new environment takes over the queue, and a job sent before that succeeds", func(ctx context.Context) error {
				job, err := t.submitJob(ctx)
				if err == nil {
					_, err = t.servesOtherThan(ctx, t.converge(ctx, variables{"instance_tags": variables{"Name": environment + "-2"}}),
						t.queueEnvironment, first)
				}
				return t.servesExactly(ctx, err, t.statusOf(job), "SUCCEEDED")
			}},
		}
	},
}
