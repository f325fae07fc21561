package policy

import (
	"slices"

	"rollcall/internal/usage"
)

func lambdaRelease(s Scope) []Statement {
	const release = "GetAlias GetFunction GetProvisionedConcurrencyConfig InvokeFunction PublishVersion UpdateAlias UpdateFunctionCode"
	function, bucket := s.arn("lambda", "function:"+orAll(s.Function)), s.bucket()
	return slices.Concat(s.journal(), []Statement{
		allow("Release", "lambda", release, function, function+":*").by(usage.Function, s.Function),
		allow("FollowSmokeTest", "lambda", "GetDurableExecution", function+":*/durable-execution/*/*").by(usage.Function, s.Function),
		allow("FindOldVersions", "lambda", "ListAliases ListVersionsByFunction", function).by(usage.Function, s.Function),
		// With no qualifier in the resource, it could delete the function itself.
		allow("DeleteOldVersions", "lambda", "DeleteFunction", function+":*").by(usage.Function, s.Function),
		readImages(),
		allow("StoreZips", "s3", "PutObject", bucket+"/"+orAll(s.Function)+"/*").by(usage.Bucket, s.Bucket).by(usage.Function, s.Function),
	}, s.readBundles(), []Statement{
		allow("EncryptZips", "kms", "Decrypt GenerateDataKey", s.arn("kms", "key/"+s.Key)).implicit().by(usage.SSEKey, s.Key).ifNamed(),
		s.pointer(),
	})
}
