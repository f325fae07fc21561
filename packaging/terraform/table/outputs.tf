output "name" {
  description = "The table's name. It is unknown until the table exists, so that rollcall's provider does not look for it too early."
  value       = aws_dynamodb_table.this.id
}

output "arn" {
  description = "The table's ARN."
  value       = aws_dynamodb_table.this.arn
}

output "packages" {
  description = "Each package's url and sha256, as the fleet module takes them."
  value = { for name, object in aws_s3_object.package : name => {
    url    = "s3://${object.bucket}/${object.key}"
    sha256 = filesha256(var.packages[name])
  } }
}
