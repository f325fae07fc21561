package imds

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const (
	role            = "sandbox"
	credentialsPath = "iam/security-credentials/"
	// maintenanceLayout is not RFC 3339, unlike every other time in metadata.
	maintenanceLayout = "2 Jan 2006 15:04:05 GMT"
)

// Notices is what AWS has announced to one instance. Setting one only
// announces it: the instance is not ended.
type Notices struct {
	// SpotAction is "terminate", "stop" or "hibernate", due at SpotTime.
	SpotAction string
	SpotTime   time.Time
	// Rebalance is when a rebalance was recommended.
	Rebalance   time.Time
	Maintenance []Maintenance
	// Garbled cuts the reply short for each of these, and for the target state, as a broken proxy would.
	Garbled bool
}

// Maintenance is a scheduled event. NotAfter is optional.
type Maintenance struct {
	ID, Code, Description, State string
	NotBefore, NotAfter          time.Time
}

// Notices returns an instance's notices, for the caller to change.
func (s *Service) Notices(instanceID string) *Notices {
	if s.notices[instanceID] == nil {
		s.notices[instanceID] = &Notices{}
	}
	return s.notices[instanceID]
}

type object map[string]string

func (s *Service) item(i *ec2.Instance, path string) (string, error) {
	announces := strings.HasPrefix(path, "autoscaling/") || strings.HasPrefix(path, "spot/") || strings.HasPrefix(path, "events/")
	if announces && s.Notices(i.ID).Garbled {
		return `{"act`, nil
	}
	switch path {
	case "instance-id":
		return i.ID, nil
	case "placement/region":
		return world.Region, nil
	case "placement/availability-zone":
		return i.Zone, nil
	case "dynamic/instance-identity/document":
		return encode(object{
			"accountId": world.Account, "region": world.Region, "availabilityZone": i.Zone, "version": "2017-09-30",
			"instanceId": i.ID, "instanceType": i.Type, "imageId": i.AMI, "pendingTime": stamp(i.LaunchTime),
		})
	case credentialsPath:
		return role, nil
	case credentialsPath + role:
		return encode(object{
			"Code": "Success", "Type": "AWS-HMAC", "AccessKeyId": i.ID, "SecretAccessKey": "sandbox", "Token": "sandbox",
			"LastUpdated": stamp(s.w.Now()), "Expiration": stamp(s.w.Now().Add(6 * time.Hour)),
		})
	case "autoscaling/target-lifecycle-state":
		if m := s.groups.Member(i.ID); m != nil {
			return string(m.Target), nil
		}
	case "spot/instance-action":
		if n := s.Notices(i.ID); n.SpotAction != "" {
			return encode(object{"action": n.SpotAction, "time": stamp(n.SpotTime)})
		}
	case "events/recommendations/rebalance":
		if n := s.Notices(i.ID); !n.Rebalance.IsZero() {
			return encode(object{"noticeTime": stamp(n.Rebalance)})
		}
	case "events/maintenance/scheduled":
		if n := s.Notices(i.ID); len(n.Maintenance) > 0 || !s.Switches.NoMaintenanceIs404 {
			return encode(scheduled(n.Maintenance))
		}
	default:
		// Not 404, which callers take to mean that there is no notice.
		return "", wire.NotModelled("the metadata item %q", path)
	}
	return "", status(http.StatusNotFound)
}

func scheduled(events []Maintenance) []object {
	list := []object{}
	for _, e := range events {
		item := object{
			"EventId": e.ID, "Code": e.Code, "Description": e.Description, "State": e.State,
			"NotBefore": e.NotBefore.UTC().Format(maintenanceLayout),
		}
		if !e.NotAfter.IsZero() {
			item["NotAfter"] = e.NotAfter.UTC().Format(maintenanceLayout)
		}
		list = append(list, item)
	}
	return list
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func encode[T object | []object](v T) (string, error) {
	body, err := json.Marshal(v)
	return string(body), err
}
