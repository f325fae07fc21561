package dynamodb

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const creationTime = 5 * time.Second

var validTableName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{3,255}$`)

type (
	keyElement          struct{ AttributeName, KeyType string }
	attributeDefinition struct{ AttributeName, AttributeType string }
	tableInput          struct{ TableName string }

	createTableInput struct {
		TableName                 string
		KeySchema                 []keyElement
		AttributeDefinitions      []attributeDefinition
		BillingMode               string
		DeletionProtectionEnabled bool
	}
	tableDescription struct {
		TableName, TableArn, TableStatus string
		CreationDateTime                 wire.Epoch
		KeySchema                        []keyElement
		AttributeDefinitions             []attributeDefinition
		BillingModeSummary               struct{ BillingMode string }
		DeletionProtectionEnabled        bool
	}
	timeToLive struct {
		AttributeName string
		Enabled       bool
	}
	updateTimeToLiveInput struct {
		TableName               string
		TimeToLiveSpecification timeToLive
	}
	timeToLiveDescription struct {
		AttributeName    string `json:",omitempty"`
		TimeToLiveStatus string
	}
)

func (s *Service) addTable(name, pkName, skName string) *table {
	t := &table{world: s.world, name: name, pkName: pkName, skName: skName, created: s.world.Now(), usage: map[string][]Usage{}}
	s.tables[name] = t
	return t
}

func checkTableName(name string) error {
	if !validTableName.MatchString(name) {
		return invalid("the table name %q must match %s", name, validTableName)
	}
	return nil
}

func (s *Service) anyTable(name string) (*table, error) {
	if t, ok := s.tables[name]; ok {
		return t, nil
	}
	if err := checkTableName(name); err != nil {
		return nil, err
	}
	return nil, notFound()
}

// table finds a table for reading or writing. Until it is active, it is not found.
func (s *Service) table(name string) (*table, error) {
	t, err := s.anyTable(name)
	if err == nil && !t.active {
		return nil, notFound()
	}
	return t, err
}

// notFound does not name the table, because AWS's does not.
func notFound() error {
	return wire.Errorf("ResourceNotFoundException", "Requested resource not found")
}

func (s *Service) createTable(in createTableInput) (out struct{ TableDescription tableDescription }, err error) {
	if err := checkTableName(in.TableName); err != nil {
		return out, err
	}
	if in.BillingMode != "PAY_PER_REQUEST" {
		return out, wire.NotModelled("provisioned capacity")
	}
	if len(in.KeySchema) == 1 {
		return out, wire.NotModelled("tables with no sort key")
	}
	if len(in.KeySchema) != 2 || in.KeySchema[0].KeyType != "HASH" || in.KeySchema[1].KeyType != "RANGE" ||
		in.KeySchema[0].AttributeName == in.KeySchema[1].AttributeName || len(in.AttributeDefinitions) != 2 {
		return out, invalid("KeySchema must be a HASH key and then a RANGE key, and AttributeDefinitions must define just those")
	}
	for _, element := range in.KeySchema {
		if !slices.Contains(in.AttributeDefinitions, attributeDefinition{element.AttributeName, "S"}) {
			return out, wire.NotModelled("a key that is not defined as a string: %s", element.AttributeName)
		}
	}
	if s.tables[in.TableName] != nil {
		return out, wire.Errorf("ResourceInUseException", "Table already exists: %s", in.TableName)
	}
	t := s.addTable(in.TableName, in.KeySchema[0].AttributeName, in.KeySchema[1].AttributeName)
	t.protected = in.DeletionProtectionEnabled
	s.world.Work(creationTime, func() {
		t.active = true
		s.world.Notef("table %s is active", t.name)
	})
	out.TableDescription = t.describe()
	return out, nil
}

func (t *table) describe() tableDescription {
	d := tableDescription{
		TableName:                 t.name,
		TableArn:                  world.ARN("dynamodb", "table/"+t.name),
		TableStatus:               "CREATING",
		CreationDateTime:          wire.Epoch{Time: t.created},
		KeySchema:                 []keyElement{{t.pkName, "HASH"}, {t.skName, "RANGE"}},
		AttributeDefinitions:      []attributeDefinition{{t.pkName, "S"}, {t.skName, "S"}},
		DeletionProtectionEnabled: t.protected,
	}
	d.BillingModeSummary.BillingMode = "PAY_PER_REQUEST"
	if t.active {
		d.TableStatus = "ACTIVE"
	}
	return d
}

func (s *Service) describeTable(in tableInput) (out struct{ Table tableDescription }, err error) {
	t, err := s.anyTable(in.TableName)
	if err == nil {
		out.Table = t.describe()
	}
	return out, err
}

func (s *Service) listTables(struct{}) (out struct{ TableNames []string }, err error) {
	out.TableNames = append([]string{}, slices.Sorted(maps.Keys(s.tables))...)
	return out, nil
}

func (s *Service) updateTimeToLive(in updateTimeToLiveInput) (out struct{ TimeToLiveSpecification timeToLive }, err error) {
	t, err := s.anyTable(in.TableName)
	spec := in.TimeToLiveSpecification
	switch {
	case err != nil:
		return out, err
	case !t.active:
		return out, wire.Errorf("ResourceInUseException", "Table %s is being created", t.name)
	case spec.AttributeName == "":
		return out, invalid("TimeToLiveSpecification needs an AttributeName")
	case !spec.Enabled:
		return out, wire.NotModelled("turning time to live off")
	case t.ttlAttribute != "":
		return out, invalid("TimeToLive is already enabled")
	}
	t.ttlAttribute, out.TimeToLiveSpecification = spec.AttributeName, spec
	return out, nil
}

func (s *Service) describeTimeToLive(in tableInput) (out struct{ TimeToLiveDescription timeToLiveDescription }, err error) {
	t, err := s.anyTable(in.TableName)
	if err != nil {
		return out, err
	}
	out.TimeToLiveDescription = timeToLiveDescription{t.ttlAttribute, "ENABLED"}
	if t.ttlAttribute == "" {
		out.TimeToLiveDescription.TimeToLiveStatus = "DISABLED"
	}
	return out, nil
}
