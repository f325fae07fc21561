package ec2

import (
	"cmp"
	"strings"

	"rollcall/internal/sandbox/wire"
)

// Image says how an AMI differs from the rule that every id names an available x86_64 one.
type Image struct {
	Architecture, State string
	Missing             bool
}

type imageInfo struct {
	ID           string `xml:"imageId"`
	Architecture string `xml:"architecture"`
	State        string `xml:"imageState"`
}

type imagesInput struct {
	IDs []string `query:"ImageId"`
}

type imagesOutput struct {
	Images []imageInfo `xml:"imagesSet>item"`
}

func (s *Service) describeImages(in imagesInput) (out imagesOutput, err error) {
	if len(in.IDs) == 0 {
		return out, wire.NotModelled("listing every image")
	}
	for _, id := range in.IDs {
		image := s.Images[id]
		switch {
		case !strings.HasPrefix(id, "ami-"):
			return out, wire.Errorf("InvalidAMIID.Malformed", "Invalid id: %q", id)
		case image.Missing:
			return out, wire.Errorf("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
		out.Images = append(out.Images, imageInfo{id, cmp.Or(image.Architecture, "x86_64"), cmp.Or(image.State, "available")})
	}
	return out, nil
}
