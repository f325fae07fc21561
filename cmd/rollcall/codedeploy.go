package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/usage"
)

func (a *app) codeDeployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "codedeploy",
		Short: "Release a revision to a CodeDeploy fleet, or go back from one",
		Example: `  rollcall codedeploy release --application shop --group web --revision s3://releases/shop-2.zip
  rollcall codedeploy rollback --application shop --group web`,
	}
	cmd.AddCommand(a.codeDeployReleaseCommand(), a.codeDeployRollbackCommand())
	return cmd
}

func (a *app) codeDeployReleaseCommand() *cobra.Command {
	var req codedeployrelease.Release
	cmd := &cobra.Command{
		Use:   "release --application NAME --group NAME --revision s3://BUCKET/KEY",
		Short: "Give every instance of a deployment group a revision",
		Long: `Give every instance of an in-place deployment group a revision, those that launch
meanwhile too. If it fails on any, the earlier revision is put back.`,
		Example: "  rollcall codedeploy release --application shop --group web --revision s3://releases/shop-2.zip",
	}
	addDeploymentGroupFlags(cmd, &req.Options)
	cmd.Flags().StringVar(&req.Revision, usage.Revision.Name(), "", "`s3://BUCKET/KEY` of a .zip, .tar, .tgz or .tar.gz (required)")
	return a.releaseCommand(cmd, func() (rollout.Request, error) { return req, nil })
}

func (a *app) codeDeployRollbackCommand() *cobra.Command {
	var req codedeployrelease.Rollback
	cmd := &cobra.Command{
		Use:   "rollback --application NAME --group NAME",
		Short: "Go back to the revision that a deployment group had before",
		Long: `Go back to the revision before the last, by CodeDeploy's own history, whoever released
them. A release that is under way, or that has failed, is stopped and taken back
instead. Each further rollback goes one release further.`,
		Example: "  rollcall codedeploy rollback --application shop --group web",
	}
	addDeploymentGroupFlags(cmd, &req.Options)
	return a.rollbackCommand(cmd, func() (rollout.Request, error) { return req, nil })
}

func addDeploymentGroupFlags(cmd *cobra.Command, into *codedeployrelease.Options) {
	cmd.Flags().StringVar(&into.Fleet.Application, usage.App.Name(), "", "`name` of the CodeDeploy application (required)")
	cmd.Flags().StringVar(&into.Fleet.Group, usage.Group.Name(), "", "`name` of its deployment group (required)")
	addTimeoutFlag(cmd, &into.Timeout, "how long to wait for another deployment to end, or for the next instance to finish")
}
