<Site><Testing><StartTestTime>1700000000</StartTestTime><Test Status="failed"><Name>a</Name><Results>
<NamedMeasurement name="Exit Code"><Value>SEGFAULT</Value></NamedMeasurement>
<Measurement><Value encoding="base64" compression="gzip">eJzLSM3JyQcABiwCFQ==</Value></Measurement>
</Results></Test><EndTestTime>1700000009</EndTestTime></Testing></Site>
