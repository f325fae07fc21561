package ec2

import "rollcall/internal/sandbox/wire"

// Image is an AMI.
type Image struct {
	ID           string `xml:"imageId"`
	Architecture string `xml:"architecture"`
	State        string `xml:"imageState"`
}

// AddImage registers an AMI that is available.
func (s *Service) AddImage(id, architecture string) {
	s.images[id] = Image{id, architecture, "available"}
}

type imagesInput struct {
	IDs []string `query:"ImageId"`
}

type imagesOutput struct {
	Images []Image `xml:"imagesSet>item"`
}

func (s *Service) describeImages(in imagesInput) (out imagesOutput, _ error) {
	if len(in.IDs) == 0 {
		return out, wire.NotModelled("listing every image")
	}
	for _, id := range in.IDs {
		image, ok := s.images[id]
		if !ok {
			return out, wire.Errorf("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
		out.Images = append(out.Images, image)
	}
	return out, nil
}
