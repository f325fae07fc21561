// Package pricing is the sandbox's price list. It has the same sample prices
// for EC2 in every region.
package pricing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/wire"
)

const (
	maxResults = 100
	// page is short so that callers must follow tokens.
	page = 25
)

// New returns the service, which has no state.
func New() wire.Service {
	return wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{"GetProducts": wire.OpWithRequest(getProducts)}}
}

type filter struct{ Type, Field, Value string }

type productsInput struct {
	ServiceCode string
	Filters     []filter
	MaxResults  int
	NextToken   string
}

type productsOutput struct {
	FormatVersion string
	PriceList     []string
	NextToken     string `json:",omitempty"`
}

// variant is one way to buy a type. Those after the first are there to mislead a
// caller that filters too little, as they would on AWS.
type variant struct {
	field, value string
	factor       float64
}

var variants = []variant{
	{"tenancy", "Shared", 1},
	{"tenancy", "Dedicated", 1.1},
	{"operatingSystem", "Windows", 2},
	{"preInstalledSw", "SQL Web", 1.7},
	{"capacitystatus", "AllocatedCapacityReservation", 0},
}

func attributes(instanceType string, v variant) map[string]string {
	a := map[string]string{
		"instanceType": instanceType, "tenancy": "Shared", "operatingSystem": "Linux", "preInstalledSw": "NA", "capacitystatus": "Used",
	}
	a[v.field] = v.value
	return a
}

func getProducts(r *wire.Request, in productsInput) (out productsOutput, err error) {
	if err := check(r.Region, in); err != nil {
		return out, err
	}
	var products []string
	for _, name := range ec2.InstanceTypes() {
		h, _ := ec2.HardwareOf(name)
		for _, v := range variants {
			a := attributes(name, v)
			if !slices.ContainsFunc(in.Filters, func(f filter) bool { return f.Field != "regionCode" && !strings.EqualFold(a[f.Field], f.Value) }) {
				products = append(products, document(a, h.HourlyUSD*v.factor))
			}
		}
	}
	list, next, ok := wire.Page(products, in.NextToken, min(cmp.Or(in.MaxResults, maxResults), page))
	if !ok {
		return out, wire.Errorf("InvalidNextTokenException", "The pagination token is invalid")
	}
	return productsOutput{"aws_v1", list, next}, nil
}

func check(region string, in productsInput) error {
	switch {
	case !slices.Contains([]string{"us-east-1", "eu-central-1", "ap-south-1"}, region):
		return wire.NotModelled("a price list endpoint in %s, where AWS has none", region)
	case in.ServiceCode != "AmazonEC2":
		return wire.NotModelled("the prices of %q", in.ServiceCode)
	case in.MaxResults < 0 || in.MaxResults > maxResults:
		return wire.Errorf("InvalidParameterException", "MaxResults must be from 1 to %d", maxResults)
	}
	for _, f := range in.Filters {
		if _, known := attributes("", variants[0])[f.Field]; f.Type != "TERM_MATCH" || !known && f.Field != "regionCode" {
			return wire.NotModelled("the filter %s on %q", f.Type, f.Field)
		}
	}
	return nil
}

// document is a product as the API gives it: JSON inside a JSON string.
func document(attributes map[string]string, hourly float64) string {
	var members []string
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		members = append(members, fmt.Sprintf("%q:%q", name, attributes[name]))
	}
	return fmt.Sprintf(`{"serviceCode":"AmazonEC2","product":{"productFamily":"Compute Instance","attributes":{%s}},`+
		`"terms":{"OnDemand":{"SKU.TERM":{"priceDimensions":{"SKU.TERM.RATE":{"unit":"Hrs","pricePerUnit":{"USD":"%.10f"}}}}}}}`,
		strings.Join(members, ","), hourly)
}
