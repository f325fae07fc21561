package policy

import (
	"slices"

	"rollcall/internal/usage"
)

func lambdaRelease(s Scope) []Statement {
	function, bucket := s.arn("lambda", "function:"+orAll(s.Function)), s.bucket()
	return slices.Concat(s.journal(), []Statement{
		allow("Release", "lambda", "GetAlias GetFunction InvokeFunction PublishVersion UpdateAlias UpdateFunctionCode", function, function+":*").
			by(usage.Function, s.Function),
		allow("StoreZips", "s3", "PutObject", bucket+"/"+orAll(s.Function)+"/*").by(usage.Bucket, s.Bucket).by(usage.Function, s.Function),
		// An adopted function's zip may be under any key.
		allow("ReadZips", "s3", "GetObject", bucket+"/*").by(usage.Bucket, s.Bucket),
		allow("ReadZipVersions", "s3", "GetObjectVersion", bucket+"/*").implicit().by(usage.Bucket, s.Bucket),
		// Without it, S3 answers 403 for a key that is merely missing.
		allow("TellMissingFromDenied", "s3", "ListBucket", bucket).implicit().by(usage.Bucket, s.Bucket),
		allow("EncryptZips", "kms", "Decrypt GenerateDataKey", s.arn("kms", "key/"+s.Key)).implicit().by(usage.SSEKey, s.Key).ifNamed(),
		s.pointer(),
	})
}
