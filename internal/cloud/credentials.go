package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// MarkCredentialErrors returns a copy of cfg whose failures to get credentials can be told from a call's own.
func MarkCredentialErrors(cfg aws.Config) aws.Config {
	if source := cfg.Credentials; source != nil {
		cfg.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			found, err := source.Retrieve(ctx)
			if err != nil {
				err = credentialsError{err}
			}
			return found, err
		})
	}
	return cfg
}

type credentialsError struct{ error }

func (e credentialsError) Unwrap() error { return e.error }

// BadCredentials reports whether the caller's credentials have run out, been revoked, or could not
// be had at all. That says nothing about the call, and every other call will fail too.
func BadCredentials(err error) bool {
	return is[credentialsError](err) && !Transient(err) ||
		Is(err, "ExpiredToken", "ExpiredTokenException", "RequestExpired", "InvalidClientTokenId", "UnrecognizedClientException")
}
