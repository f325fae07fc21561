# Scrapes every running instance that has a "rollcall" tag, whose value names its
# fleet. Prometheus needs ec2:DescribeInstances and ec2:DescribeAvailabilityZones.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rollcall # the rules and the dashboard use this name
    scrape_interval: 15s
    ec2_sd_configs:
      - region: us-east-1
        port: 19470
        filters:
          - name: tag-key
            values: [rollcall]
          - name: instance-state-name
            values: [running]
    relabel_configs:
      - source_labels: [__meta_ec2_instance_id]
        target_label: instance
      - source_labels: [__meta_ec2_tag_rollcall]
        target_label: fleet
