package awscodedeploy

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"

	"rollcall/internal/cloud"
)

// NamedGroup is a deployment group with its names.
type NamedGroup struct {
	Application, Name string
	Group
}

// Catalog is all the deployment groups of an account and region, each read once.
type Catalog struct {
	Groups []NamedGroup

	aws aws.Config
	api *codedeploy.Client
	// applications is nil until it has been read. Both lists shrink as Load goes on, so that the next can carry on after an error.
	applications []string
	unread       []NamedGroup

	listing, reading access
}

// access is how IAM has answered one kind of call.
type access struct {
	allowed, denied int
	denial          error
}

// note returns the error, unless it only says that one application or group is hidden or has gone.
func (a *access) note(err error) error {
	switch {
	case cloud.Classify(err) == cloud.Denied && !cloud.BadCredentials(err):
		a.denied++
		a.denial = err
	case err == nil, IsMissingGroup(err):
		a.allowed++
	default:
		return err
	}
	return nil
}

// err tells a policy that lacks the action from one that confines it.
func (a *access) err() error {
	if a.allowed > 0 {
		return nil
	}
	return a.denial
}

// NewCatalog makes no call.
func NewCatalog(cfg aws.Config) *Catalog {
	return &Catalog{aws: cfg, api: codedeploy.NewFromConfig(cfg, outlastThrottling)}
}

// Hidden counts the applications and deployment groups that IAM kept from Load.
func (c *Catalog) Hidden() int { return c.listing.denied + c.reading.denied }

// Load reads what has not been read yet. It skips what IAM hides, unless that is everything.
func (c *Catalog) Load(ctx context.Context) error {
	if c.applications == nil {
		if err := c.listApplications(ctx); err != nil {
			return err
		}
	}
	for ; len(c.applications) > 0; c.applications = c.applications[1:] {
		if err := c.listing.note(c.listGroups(ctx, c.applications[0])); err != nil {
			return err
		}
	}
	if err := c.listing.err(); err != nil {
		return err
	}
	for ; len(c.unread) > 0; c.unread = c.unread[1:] {
		if err := c.reading.note(c.readGroup(ctx, c.unread[0])); err != nil {
			return err
		}
	}
	return c.reading.err()
}

func (c *Catalog) listApplications(ctx context.Context) error {
	names := []string{}
	for pages := codedeploy.NewListApplicationsPaginator(c.api, &codedeploy.ListApplicationsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		names = append(names, page.Applications...)
	}
	c.applications = names
	return nil
}

func (c *Catalog) listGroups(ctx context.Context, application string) error {
	var groups []NamedGroup
	in := &codedeploy.ListDeploymentGroupsInput{ApplicationName: &application}
	for pages := codedeploy.NewListDeploymentGroupsPaginator(c.api, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, name := range page.DeploymentGroups {
			groups = append(groups, NamedGroup{Application: application, Name: name})
		}
	}
	c.unread = append(c.unread, groups...)
	return nil
}

func (c *Catalog) readGroup(ctx context.Context, g NamedGroup) (err error) {
	if g.Group, err = New(c.aws, g.Application, g.Name).Group(ctx); err == nil {
		c.Groups = append(c.Groups, g)
	}
	return err
}
