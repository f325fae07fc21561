// Package provider is rollcall's Terraform provider. Each resource turns its arguments into a request,
// and leaves every decision about it to the rollout engine.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/buildinfo"
	"rollcall/internal/cloud"
)

// Address is the provider's source. It names a host, so that it means the same to Terraform and to OpenTofu.
const Address = "terraform.local/rollcall/rollcall"

// Environment is what the provider takes from its process.
type Environment struct {
	Getenv func(string) string
	// LoadAWS may be given "" for either name.
	LoadAWS func(ctx context.Context, region, profile string) (aws.Config, error)
}

// LoadAWS follows the SDK's usual chain.
func LoadAWS(ctx context.Context, region, profile string) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithSharedConfigProfile(profile))
}

// New makes no call.
func New(env Environment) provider.Provider { return rollcall{env} }

type rollcall struct{ Environment }

type settings struct {
	Region     types.String `tfsdk:"region"`
	Profile    types.String `tfsdk:"profile"`
	Table      types.String `tfsdk:"table"`
	Accounts   []string     `tfsdk:"allowed_account_ids"`
	AssumeRole *role        `tfsdk:"assume_role"`
}

type role struct {
	ARN         types.String `tfsdk:"role_arn"`
	SessionName types.String `tfsdk:"session_name"`
	ExternalID  *string      `tfsdk:"external_id"`
	Duration    types.String `tfsdk:"duration"`
}

func (rollcall) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "rollcall", buildinfo.Version()
}

func matching(pattern, says string) validator.String {
	return stringvalidator.RegexMatches(regexp.MustCompile(pattern), says)
}

func (rollcall) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "It cannot see the `aws` provider's block. What is not given here follows the AWS SDK's usual chain, endpoints included.",
		Attributes: map[string]schema.Attribute{
			"region":  schema.StringAttribute{Optional: true, Description: "The region of the resources and of the table."},
			"profile": schema.StringAttribute{Optional: true, Description: "A profile in the shared AWS configuration."},
			"table": schema.StringAttribute{
				Optional: true, Description: "The DynamoDB table. By default `ROLLCALL_TABLE`, or else `rollcall`.",
				Validators: []validator.String{matching(`^[\w.-]{3,255}$`, "must be a table's name")},
			},
			"allowed_account_ids": schema.SetAttribute{
				Optional: true, ElementType: types.StringType, Description: "Credentials of any other account are refused.",
				Validators: []validator.Set{
					setvalidator.SizeAtLeast(1), setvalidator.ValueStringsAre(matching(`^\d{12}$`, "must be an account's 12 digits")),
				},
			},
		},
		Blocks: map[string]schema.Block{"assume_role": schema.SingleNestedBlock{
			Description: "A role to assume. Its session is renewed during a long rollout.",
			Attributes: map[string]schema.Attribute{
				"role_arn": schema.StringAttribute{
					Optional: true, Description: "The role. If it is empty or left out, none is assumed.",
					Validators: []validator.String{matching(`^$|^arn:[\w-]+:iam::\d{12}:role/.+$`, "must be a role's ARN")},
				},
				"session_name": schema.StringAttribute{Optional: true, Description: "The name that CloudTrail shows. By default `rollcall`."},
				"external_id":  schema.StringAttribute{Optional: true, Description: "The external id, if the role asks for one."},
				"duration": schema.StringAttribute{
					Optional: true, Description: "How long each session lasts. By default `15m`.", Validators: isDuration,
				},
			},
		}},
	}
}

// Configure leaves the resources with no account while a setting is unknown. They then plan from their state alone.
func (p rollcall) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var s settings
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	if resp.Diagnostics.Append(req.Config.Get(ctx, &s)...); resp.Diagnostics.HasError() {
		return
	}
	cfg, err := p.signIn(ctx, s)
	if err == nil {
		resp.ResourceData, err = newAccount(cfg, s, p.Getenv)
	}
	if err != nil {
		resp.Diagnostics.AddError("rollcall cannot use this account", cloud.Explain(err)+". Nothing was changed.")
	}
}

func (p rollcall) signIn(ctx context.Context, s settings) (aws.Config, error) {
	cfg, err := p.LoadAWS(ctx, s.Region.ValueString(), s.Profile.ValueString())
	if err != nil {
		return cfg, err
	}
	if cfg.Region == "" {
		return cfg, errors.New("it has no region: set region in the rollcall provider's block, or AWS_REGION")
	}
	identity := func() *sts.Client { return sts.NewFromConfig(cloud.WithTimeout(cfg, cloud.CallTimeout)) }
	if r := s.AssumeRole; r != nil && r.ARN.ValueString() != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(identity(), r.ARN.ValueString(),
			func(o *stscreds.AssumeRoleOptions) {
				o.RoleSessionName, o.ExternalID, o.Duration = cmp.Or(r.SessionName.ValueString(), "rollcall"), r.ExternalID, duration(r.Duration)
			}))
	}
	if s.Accounts == nil {
		return cfg, nil
	}
	caller, err := identity().GetCallerIdentity(ctx, nil)
	if err == nil && !slices.Contains(s.Accounts, aws.ToString(caller.Account)) {
		err = fmt.Errorf("the credentials are of account %s, and allowed_account_ids has only %s",
			aws.ToString(caller.Account), strings.Join(s.Accounts, ", "))
	}
	return cfg, err
}

func (rollcall) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (rollcall) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		newFleetGate, newCodeDeployRelease, newECSDeployment, newBatchHandover, newLambdaArtifact, newLambdaRelease, newHostRollout,
	}
}
