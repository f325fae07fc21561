package rollouttest

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	codedeploytypes "github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
	ecsapi "github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
)

// Damage cuts a stored journal short.
func (o Operator) Damage(j *journal.Journal) {
	o.T.Helper()
	cut := strings.LastIndex(j.ID, "-")
	table, key := store.Open(o.AWS, Table), store.Key{Partition: store.JournalPartition, Name: j.ID[cut+1:] + "#" + j.ID[:cut]}
	item, err := table.Record(o.T.Context(), key)
	if err == nil {
		_, err = table.Swap(o.T.Context(), store.Change{Key: key, Part: store.Body, Old: item.Body, New: item.Body[:20]})
	}
	if err != nil {
		o.T.Fatal(err)
	}
}

// DeployByHand starts a deployment as someone would who does not use rollcall.
func DeployByHand(ctx context.Context, cfg aws.Config, s *sample.Setup, d *ecs.Definition) (err error) {
	cfg.Credentials = credentials.NewStaticCredentialsProvider("colleague", "sandbox", "")
	if s.DeploymentGroup == nil {
		_, err = ecsapi.NewFromConfig(cfg).UpdateService(ctx, &ecsapi.UpdateServiceInput{
			Cluster: &s.Cluster.Name, Service: &s.Service.Name, TaskDefinition: &d.ARN, ForceNewDeployment: true,
		})
		return err
	}
	_, err = codedeploy.NewFromConfig(cfg).CreateDeployment(ctx, &codedeploy.CreateDeploymentInput{
		ApplicationName: &s.Service.Name, DeploymentGroupName: &s.Service.Name,
		Revision: &codedeploytypes.RevisionLocation{
			RevisionType:   codedeploytypes.RevisionLocationTypeAppSpecContent,
			AppSpecContent: &codedeploytypes.AppSpecContent{Content: aws.String(s.AppSpec(d))},
		},
	})
	return err
}

// DeleteRecord deletes a release record, as someone would who had found it damaged.
func DeleteRecord(sb *sandbox.Sandbox, target, alias string) {
	key := record.Key(target, alias)
	sb.Do(func() { sb.DynamoDB.Delete(Table, key.Partition, key.Name) })
}
