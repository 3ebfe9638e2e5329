-- Each belt has bins of its own, a bin is named by its rules, and a late log may have a bin.

DROP INDEX decisions_by_time_and_bin;
CREATE INDEX decisions_for_bins ON decisions (
    at,
    json_extract(event, '$.camera_id'),
    bin,
    json_extract(event, '$.rule_name'),
    json_extract(event, '$.expired')
);
