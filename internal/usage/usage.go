// Package usage holds the names of the flags and commands that errors and advice
// refer to. The CLI registers its flags under these names, so advice cannot name
// one that does not exist, and no other package has to know how they are written.
package usage

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Flag is an option of a request. It prints as the command line writes it.
type Flag string

func (f Flag) String() string { return "--" + string(f) }

// Name is the flag without its dashes.
func (f Flag) Name() string { return string(f) }

// The flags that are mentioned outside the CLI.
const (
	Region  Flag = "region"
	Table   Flag = "table"
	Timeout Flag = "timeout"
	Yes     Flag = "yes"

	Bake      Flag = "bake"
	Alarm     Flag = "alarm"
	Check     Flag = "check"
	Approve   Flag = "approve"
	Notify    Flag = "notify"
	Shift     Flag = "shift"
	BatchSize Flag = "batch-size"

	Retry        Flag = "retry"
	SkipRejected Flag = "skip-rejected"

	AllowEmpty      Flag = "allow-empty"
	AllowNoRevision Flag = "allow-no-revision"

	Cluster        Flag = "cluster"
	Service        Flag = "service"
	TaskDefinition Flag = "task-definition"
	Image          Flag = "image"
	Container      Flag = "container"
	Parameter      Flag = "parameter"
	Force          Flag = "force"
	Before         Flag = "before"
	IfNeeded       Flag = "if-needed"
	RaiseMax       Flag = "raise-max"
	MoveOthers     Flag = "move-others"
	AllowOutage    Flag = "allow-outage"

	PreDeploy          Flag = "pre-deploy"
	PreDeployContainer Flag = "pre-deploy-container"
	NoLogs             Flag = "no-logs"

	TemplateVersion Flag = "launch-template-version"

	Environment    Flag = "environment"
	AMI            Flag = "ami"
	InstanceTag    Flag = "instance-tag"
	Tag            Flag = "tag"
	Replaces       Flag = "replaces"
	Canary         Flag = "canary"
	AllowFullQueue Flag = "allow-full-queue"

	Function     Flag = "function"
	Alias        Flag = "alias"
	Source       Flag = "source"
	Bucket       Flag = "bucket"
	Label        Flag = "label"
	Smoke        Flag = "smoke"
	SmokePayload Flag = "smoke-payload"
	PointerOnly  Flag = "pointer-only"
	To           Flag = "to"
	KeepSettings Flag = "keep-settings"
	KeepVersions Flag = "keep-versions"
	Exclude      Flag = "exclude"
	SSE          Flag = "sse"
	SSEKey       Flag = "sse-kms-key-id"

	App      Flag = "application"
	Group    Flag = "group"
	Revision Flag = "revision"

	ScalingGroup    Flag = "asg"
	Application     Flag = "codedeploy-application"
	DeploymentGroup Flag = "codedeploy-group"
	Role            Flag = "role"
	Queue           Flag = "queue"
	Consumable      Flag = "consumable-resource"
	AMIParameter    Flag = "ami-parameter"
	LogGroup        Flag = "log-group"
	Strict          Flag = "strict"
)

// NotifyVariable holds the webhook's URL, which is a secret.
const NotifyVariable = "ROLLCALL_NOTIFY"

// Commands, quoted as advice gives them.
const (
	Status          = "`rollcall status`"
	Init            = "`rollcall init`"
	ListRollouts    = "`rollcall rollouts list`"
	Rightsize       = "`rollcall ecs rightsize`"
	DeployImage     = "`rollcall ecs deploy --image`"
	ReleaseRevision = "`rollcall codedeploy release`"
	HostsReplace    = "`rollcall hosts replace`"
	Handover        = "`rollcall batch handover --replaces`"
	Publish         = "`rollcall lambda publish`"
)

// ListRolloutsOf is the command that lists one target's history.
func ListRolloutsOf(target string) string { return "`rollcall rollouts list --target " + target + "`" }

// Resume is the command that carries a rollout on.
func Resume(id string) string { return "`rollcall rollouts resume " + id + "`" }

// Show is the command that shows a rollout.
func Show(id string) string { return "`rollcall rollouts show " + id + "`" }

// ApproveRollout is the command that lets a rollout commit.
func ApproveRollout(id string) string { return "`rollcall rollouts approve " + id + "`" }

// Abort is the command that undoes a rollout.
func Abort(id string) string { return "`rollcall rollouts abort " + id + "`" }

// Leave is the command that closes a rollout as it stands.
func Leave(id string) string { return "`rollcall rollouts abort --leave " + id + "`" }

// ActivateHost is the AWS CLI's command that lets a draining host take tasks again.
func ActivateHost(cluster, arn string) string {
	return "`aws ecs update-container-instances-state --status ACTIVE --cluster " + cluster + " --container-instances " + arn + "`"
}

// ContinueDeployment is the AWS CLI's command that approves a CodeDeploy deployment.
func ContinueDeployment(id string) string {
	return "`aws deploy continue-deployment --deployment-id " + id + "`"
}

// DeleteItem is the AWS CLI's command that deletes one item from a table.
func DeleteItem(table, partition, name string) string {
	key := fmt.Sprintf(`{"pk":{"S":%q},"sk":{"S":%q}}`, partition, name)
	return "`aws dynamodb delete-item " + shellescape.QuoteCommand([]string{"--table-name", table, "--key", key}) + "`"
}

// Given is a flag with its value.
type Given struct {
	Flag  Flag
	Value string
}

// Is pairs the flag with its value, for Require.
func (f Flag) Is(value string) Given { return Given{f, value} }

// Require returns an Error that names the flags whose values are empty, or nil.
func Require(flags ...Given) error {
	var missing []any
	for _, f := range flags {
		if f.Value == "" {
			missing = append(missing, f.Flag)
		}
	}
	switch last := len(missing) - 1; last {
	case -1:
		return nil
	case 0:
		return Errorf("%s is required", missing[0])
	default:
		return Errorf(strings.Repeat("%s, ", last-1)+"%s and %s are required", missing...)
	}
}

// Deploy is the command that ships a revision in place.
func Deploy(cluster, service string, revision ...string) string {
	return "`rollcall ecs deploy " + shellescape.QuoteCommand(append([]string{"--cluster", cluster, "--service", service}, revision...)) + "`"
}

// ReplaceOutdated is the command that moves the running revision onto what its group launches now.
func ReplaceOutdated(cluster, service string) string {
	return fmt.Sprintf("`rollcall ecs replace --cluster %s --service %s %s`", cluster, service, IfNeeded)
}

// ReplaceInBatches is the command that moves the running revision onto fresh hosts, some at a time.
func ReplaceInBatches(cluster, service string, size int) string {
	return fmt.Sprintf("`rollcall ecs replace --cluster %s --service %s %s %d`", cluster, service, BatchSize, size)
}

// ReplaceHosts is the command that puts a group's hosts on a version of its launch template.
func ReplaceHosts(group, version string) string {
	flags := []string{ScalingGroup.String(), group, TemplateVersion.String(), version}
	return "`rollcall hosts replace " + shellescape.QuoteCommand(flags) + "`"
}

// RollBackHosts is the command that takes a group's hosts back.
func RollBackHosts(group string) string {
	return "`rollcall hosts rollback " + shellescape.QuoteCommand([]string{ScalingGroup.String(), group}) + "`"
}
