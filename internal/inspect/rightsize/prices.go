package rightsize

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"
)

// priceListRegion serves the prices of every commercial region.
const priceListRegion = "us-east-1"

// Another partition's credentials are no good there, and are not to be sent there.
var otherPartition = regexp.MustCompile(`^(cn|eusc)-|-(gov|iso[a-z]?)-`)

// priceList gives each type's hourly on-demand price for Linux, in US dollars.
type priceList map[string]float64

// product is what is used of an entry in AWS's price list.
type product struct {
	Product struct{ Attributes struct{ InstanceType string } }
	Terms   struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				Unit         string
				PricePerUnit struct {
					USD float64 `json:",string"`
				}
			}
		}
	}
}

// readPrices returns all the region's prices or none, since a part would rank wrongly.
func readPrices(ctx context.Context, cfg aws.Config) (priceList, error) {
	if otherPartition.MatchString(cfg.Region) {
		return nil, fmt.Errorf("the price list is not read for %s", cfg.Region)
	}
	in := &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2"), MaxResults: aws.Int32(100)}
	for _, f := range [][2]string{
		{"regionCode", cfg.Region}, {"operatingSystem", "Linux"}, {"tenancy", "Shared"}, {"preInstalledSw", "NA"}, {"capacitystatus", "Used"},
	} {
		in.Filters = append(in.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &f[0], Value: &f[1]})
	}
	prices := priceList{}
	api := pricing.NewFromConfig(cfg, func(o *pricing.Options) { o.Region = priceListRegion })
	for pages := pricing.NewGetProductsPaginator(api, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, document := range page.PriceList {
			if err := prices.add(document); err != nil {
				return nil, fmt.Errorf("read the price list: %w", err)
			}
		}
	}
	if len(prices) == 0 {
		return nil, fmt.Errorf("the price list has nothing for %s", cfg.Region)
	}
	return prices, nil
}

func (prices priceList) add(document string) error {
	var p product
	if err := json.Unmarshal([]byte(document), &p); err != nil {
		return err
	}
	for _, term := range p.Terms.OnDemand {
		for _, rate := range term.PriceDimensions {
			// A type that is also sold in capacity blocks has a second entry, priced at zero.
			if rate.Unit == "Hrs" && rate.PricePerUnit.USD > 0 {
				prices[p.Product.Attributes.InstanceType] = rate.PricePerUnit.USD
			}
		}
	}
	return nil
}

// total is 0 unless every one of the types has a price.
func (prices priceList) total(instanceTypes []string) (sum float64) {
	for _, name := range instanceTypes {
		if prices[name] == 0 {
			return 0
		}
		sum += prices[name]
	}
	return sum
}
