package rolloutsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/world"
	"rollcall/internal/tests/rolloutsim/model"
	"rollcall/internal/tests/terraformtest"
)

// declaredService is the sample's api under rollcall_ecs_deployment.
type declaredService struct {
	*story
	*sample.Setup
	options ecsdeploy.Options
	// byFamily names the family in place of an ARN, and movesTag pushes to one tag in place of a new one each time.
	byFamily, movesTag bool
	// namesTemplate puts the launch template's version in the configuration.
	freshHosts, movesHosts, namesTemplate bool
	batchSize                             int

	// revision is the newest that its owner has registered, and first the one that the others are made from.
	revision, first *ecs.Definition
	// images has the content and the tag of each digest.
	images map[string]image
}

type image struct{ content, tag string }

const (
	movingTag = "1.0"
	variable  = `{"name": "STAGE", "value": %q}`
)

func declareService(s *story) []*lane {
	d := &declaredService{story: s, byFamily: s.chance(40), movesTag: s.chance(60), freshHosts: s.chance(40)}
	o := sample.Options{Controller: pick(s, sample.Rolling, sample.BlueGreen, sample.CodeDeploy), MaxHosts: 8, Wait: timeout / 2}
	if o.Controller != sample.CodeDeploy && s.chance(50) {
		o.Breaker = ecs.Breaker{Enable: true, Rollback: s.chance(80)}
	}
	if d.freshHosts {
		d.movesHosts, d.namesTemplate = s.chance(50), s.chance(50)
		d.batchSize = pick(s, 0, 0, 1)
		o.Tasks = 1 + d.batchSize
	}
	d.Setup = sample.AddAPI(s.Sandbox, o)
	d.Group.Subnets, d.Group.Zones = d.Group.Subnets[:1], d.Group.Zones[:1]
	s.useDatabase(d.Service, false)
	d.Next.DeregisteredAt = s.Now() // or the family would name it
	d.revision, d.first = d.Service.Definition, d.Service.Definition
	d.images = map[string]image{d.wanted().Code: {"api 1.0", movingTag}}
	d.options = ecsdeploy.Options{Service: ecsservice.Name{Cluster: sample.Cluster, Service: sample.API}, Timeout: timeout}
	s.ECS.Switches.RollbackUnderFreshID, s.ECS.Switches.ReordersEnvironment = s.chance(50), s.chance(50)
	s.ECS.NeverJoins = func(i *ec2.Instance) bool { return s.flawed[i.AMI] }
	s.Notef("== %+v; by family %t, moves its tag %t, fresh hosts %t in batches of %d, new AMIs %t, names the template %t",
		o, d.byFamily, d.movesTag, d.freshHosts, d.batchSize, d.movesHosts, d.namesTemplate)
	l := &lane{
		subject: d, name: sample.API, resource: s.terraform.Resource("ecs_deployment", nil),
		isService: true, hasTriggers: true, inBatches: d.batchSize > 0, onFreshHosts: d.freshHosts,
	}
	if !d.movesHosts {
		l.cli = d
	}
	return []*lane{l}
}

func (*declaredService) importID() string { return sample.Cluster + "/" + sample.API }

func tagged(tag string) string { return strings.TrimSuffix(sample.APIImage, movingTag) + tag }

func (d *declaredService) build(flawed bool) string {
	tag := fmt.Sprint("v", len(d.images))
	digest := d.ECR.Repository(sample.APIImage).Push(tag, tag).Digest
	d.images[digest] = image{tag, tag}
	if d.flawed[digest] = flawed; flawed {
		d.ECS.Flaws[digest] = ecs.FailsChecks
	}
	return digest
}

// vary leaves the hosts alone during a rollout, which would launch the new ones half way.
func (d *declaredService) vary(v model.Version) model.Version {
	switch {
	case d.movesHosts && d.unfinished() == nil && d.chance(60):
		_, newest := d.Group.Next()
		v.Hosts = fmt.Sprintf("ami-%017d", newest+1)
		d.flawed[v.Hosts] = d.chance(10)
	case d.chance(50):
		v.Memory = another(d, v.Memory, "2048", "3072", "4096")
	default:
		v.Variable = another(d, v.Variable, "prod", "blue", "green")
	}
	return v
}

func (d *declaredService) want(v model.Version) {
	now, image := d.wanted(), d.images[v.Code]
	if v.Hosts != now.Hosts {
		d.Template.AddVersion(ec2.Spec{AMI: v.Hosts})
	}
	if d.movesTag {
		image.tag = movingTag
	}
	d.ECR.Repository(sample.APIImage).Push(image.tag, image.content)
	spec := d.first.DefinitionSpec
	spec.Image = tagged(image.tag)
	spec.StopTimeout = 0 // the sandbox has filled in the default, which the first revision does not state
	if spec.Image == d.revision.Image && v.Memory == now.Memory && v.Variable == now.Variable {
		return
	}
	spec.MemoryMiB = must(strconv.Atoi(v.Memory))
	spec.ContainerMembers = strings.Replace(spec.ContainerMembers, fmt.Sprintf(variable, "prod"), fmt.Sprintf(variable, v.Variable), 1)
	d.revision = must(d.ECS.RegisterDefinition(spec))
}

func (d *declaredService) versionOf(revision *ecs.Definition, digest, ami string) model.Version {
	var containers []struct {
		Environment []struct{ Name, Value string }
	}
	if err := json.Unmarshal(revision.Document["containerDefinitions"], &containers); err != nil {
		d.t.Error(err)
	}
	v := model.Version{Code: digest, Memory: strconv.Itoa(revision.MemoryMiB)}
	for _, set := range containers[0].Environment {
		if set.Name == "STAGE" {
			v.Variable = set.Value
		}
	}
	if d.movesHosts {
		v.Hosts = ami
	}
	return v
}

func (d *declaredService) resolve(revision *ecs.Definition) model.Version {
	digest, _ := d.ECR.Pull(revision.Image)
	launches, _ := d.Group.Next()
	return d.versionOf(revision, digest, cmp.Or(launches.AMI, d.EC2.Instances()[0].AMI))
}

func (d *declaredService) wanted() model.Version { return d.resolve(d.revision) }

func (d *declaredService) serving() (all model.Version) {
	idle := func(t *ecs.Task) bool { return !t.Healthy || t.Deployment != d.Service.Serving() }
	tasks := slices.DeleteFunc(slices.Clone(d.Service.Tasks()), idle)
	slices.SortFunc(tasks, func(a, b *ecs.Task) int { return a.Host.Instance.Created.Compare(b.Host.Instance.Created) })
	for _, t := range tasks {
		v := d.versionOf(t.Definition, t.Digests[sample.API], t.Host.Instance.AMI)
		if all == (model.Version{}) {
			all = v
		}
		if v.Hosts != all.Hosts && d.scaledOutTo(t.Host.Instance) { // the group launches its newest AMI, with no rollout
			v.Hosts = all.Hosts
		}
		if v != all {
			return model.Version{}
		}
	}
	return all
}

// scaledOutTo reports whether managed scaling launched an instance.
func (d *declaredService) scaledOutTo(i *ec2.Instance) bool {
	return slices.ContainsFunc(d.Timeline(), func(e world.Event) bool { return isScaling(e) && e.At.Equal(i.Created) })
}

func (d *declaredService) definition() string {
	if d.byFamily {
		return sample.API
	}
	return d.revision.ARN
}

func (d *declaredService) draft(_ *terraformtest.Process, unknown bool, _ []terraformtest.Flag) draft {
	revision, names := d.revision, d.definition()
	block := terraformtest.Block{"cluster": sample.Cluster, "service": sample.API, "task_definition": d.definition()}
	if unknown {
		block["task_definition"] = terraformtest.Later(d.definition())
	}
	if d.migrates {
		block["pre_deploy"] = terraformtest.Block{"command": migration.Command}
	}
	if d.freshHosts {
		hosts := terraformtest.Block{}
		if d.batchSize > 0 {
			hosts["batch_size"] = d.batchSize
		}
		if d.namesTemplate {
			d.Do(func() {
				_, number := d.Group.Next()
				hosts["launch_template_version"] = strconv.Itoa(number)
				names += fmt.Sprint(" on ", number)
			})
		}
		block["fresh_hosts"] = hosts
	}
	return draft{block: block, names: func() string { return names }, asks: func(seen model.Version, how reading) model.Version {
		switch {
		case how == nothingToShip:
			return seen
		case how == asReviewed:
			seen.Hosts = d.wanted().Hosts // the group launches no others
			return seen
		case d.byFamily:
			return d.wanted()
		}
		return d.resolve(revision)
	}}
}

func (d *declaredService) release(hotfix string) (rollout.Request, request) {
	deploy := ecsdeploy.Deploy{Options: d.options, Revision: ecssteps.Revision{PreDeploy: d.preDeploy()}}
	if hotfix == "" {
		deploy.Definition = d.definition()
		if !strings.HasPrefix(d.Service.Definition.Image+"@", d.revision.Image+"@") { // a command that names the family keeps a hotfix
			deploy.Definition = d.revision.ARN
		}
		return deploy, request{version: d.wanted()}
	}
	v := d.serving()
	v.Code, deploy.Images = hotfix, []string{tagged(d.images[hotfix].tag)}
	return deploy, request{version: v}
}

func (d *declaredService) rollback() rollout.Request {
	return kinds.ECSRollback(ecsdeploy.Rollback{Options: d.options})
}
