package main

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rollcall/agent/config"
	"rollcall/internal/usage"
	"rollcall/packaging"
)

func (a *app) userDataCommand() *cobra.Command {
	var url, sha256 string
	settings := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	config.Register(settings)
	cmd := &cobra.Command{
		Use:   "user-data",
		Short: "Print the user-data that installs rollcalld",
		Long: `Print a shell script that fetches the package, checks its SHA-256, installs it,
writes the daemon's settings and starts it. The settings are rollcalld's own flags.`,
		Example: `  rollcall user-data --package s3://my-bucket/rollcall.rpm --sha256 "$SUM" \
    --codedeploy-application shop --codedeploy-group web
  rollcall user-data --package s3://my-bucket/rollcall.rpm --sha256 "$SUM" \
    --ready-check 'curl -fsS http://localhost/health'`,
		RunE: func(*cobra.Command, []string) error {
			if err := settings.Set("table", a.table); err != nil {
				return err
			}
			file, err := config.Export(settings)
			if err != nil {
				return usage.Errorf("%v", err)
			}
			script, err := packaging.UserData(url, sha256, file)
			if err != nil {
				return usage.Errorf("%v", err)
			}
			_, err = io.WriteString(a.stdout, script)
			return err
		},
	}
	cmd.Flags().StringVar(&url, "package", "", "s3:// or https:// `URL` of the .deb, .rpm or .tar.gz (required)")
	cmd.Flags().StringVar(&sha256, "sha256", "", "the package's SHA-256, in `hex` (required)")
	settings.VisitAll(func(f *pflag.Flag) {
		if f.Name != "config" && f.Name != "table" { // every command has --table already
			cmd.Flags().AddFlag(f)
		}
	})
	return cmd
}
