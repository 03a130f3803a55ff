<Run><TestCase name="Suite.First"><Section><Expression success="false" type="CHECK" line="3">
<Original>a</Original><Expanded>1</Expanded><Info>i</Info></Expression></Section>
<OverallResult success="false" skips="0" durationInSeconds="0.1"/></TestCase>
<TestCase name="Suite.Second"><Exception crash="false">e</Exception><OverallResultsAsserts failures="1"/></TestCase></Run>
