package policy

import (
	"cmp"
	"slices"
)

func lambdaRelease(s Scope) []Statement {
	function := s.arn("lambda", "function:"+orAll(s.Function))
	bucket := "arn:" + cmp.Or(s.Partition, "aws") + ":s3:::" + orAll(s.Bucket)
	return slices.Concat(s.journal(), []Statement{
		allow("Release", "lambda", "GetAlias GetFunction InvokeFunction PublishVersion UpdateAlias UpdateFunctionCode", function, function+":*"),
		allow("StoreZips", "s3", "PutObject", bucket+"/"+orAll(s.Function)+"/*"),
		// An adopted function's zip may be under any key.
		allow("ReadZips", "s3", "GetObject", bucket+"/*"),
		allow("ReadZipVersions", "s3", "GetObjectVersion", bucket+"/*").implicit(),
		// Without it, S3 answers 403 for a key that is merely missing.
		allow("TellMissingFromDenied", "s3", "ListBucket", bucket).implicit(),
		s.pointer(),
	})
}
