<testsuites><testsuite name="a_shard_1/2" time="1,5" timestamp="2024-03-02T09:11:05+01:00">
<testcase classname="Suite" name="First" time="0.1"><failure message="no"><![CDATA[wrong]]></failure>
<rerunFailure time="1"><stackTrace>at x</stackTrace></rerunFailure></testcase>
<testcase name="b" status="notrun"><skipped message="skip_"/></testcase><system-out>said</system-out>
</testsuite></testsuites>
