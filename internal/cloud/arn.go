package cloud

import "strings"

// LastPart returns the name or id that ends an ARN. A plain name is returned as it is.
func LastPart(arn string) string { return arn[strings.LastIndexByte(arn, '/')+1:] }
