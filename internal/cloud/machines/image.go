package machines

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"rollcall/internal/cloud"
)

// Architecture returns an AMI's, or an error if the AMI cannot be launched.
func (c *Client) Architecture(ctx context.Context, ami string) (string, error) {
	out, err := c.api.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{ami}})
	switch {
	case cloud.Is(err, "InvalidAMIID.NotFound", "InvalidAMIID.Unavailable"), err == nil && len(out.Images) == 0:
		return "", fmt.Errorf("%s does not exist in this region, or is not shared with this account", ami)
	case err != nil:
		return "", err
	case out.Images[0].State != types.ImageStateAvailable:
		return "", fmt.Errorf("%s is %s, not available", ami, out.Images[0].State)
	}
	return string(out.Images[0].Architecture), nil
}
