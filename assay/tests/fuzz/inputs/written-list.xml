<List><testsuite name="A"><testcase name="b-c" value_param="1"/><testcase name="d" type_param="int"/></testsuite>
<TestCase name="twice" testsuite="s" skipped="true"><Name>-a, [b]</Name></TestCase><TestCase name="twice"/></List>
