package ec2instance

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"rollcall/internal/cloud"
)

// Image is an AMI. The zero Image is one that this account cannot see.
type Image struct{ Architecture, State string }

// Image describes an AMI.
func (c *Client) Image(ctx context.Context, id string) (Image, error) {
	out, err := c.api.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
	if cloud.Is(err, "InvalidAMIID.NotFound", "InvalidAMIID.Unavailable") {
		return Image{}, nil
	}
	if err != nil || len(out.Images) == 0 {
		return Image{}, err
	}
	return Image{string(out.Images[0].Architecture), string(out.Images[0].State)}, nil
}
