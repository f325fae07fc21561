package owned

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
)

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// every gathers the items of all pages.
func every[Page, Options, Item any](ctx context.Context, pages paginator[Page, Options], items func(Page) []Item) (all []Item, _ error) {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// tagValue finds a tag among those of any service, since each has a type of its own for them.
func tagValue[T any](tags []T, key string, parts func(T) (key, value *string)) string {
	for _, tag := range tags {
		if k, v := parts(tag); aws.ToString(k) == key {
			return aws.ToString(v)
		}
	}
	return ""
}

// failure drops a call's reply.
func failure[Reply any](_ Reply, err error) error { return err }

func refusedForGood(err error) bool {
	return err != nil && (cloud.Classify(err) == cloud.Denied || cloud.BadCredentials(err))
}
