# The Java workloads are compiled here, for Java 8, so that every JVM can run them and a guest needs no compiler.

$(BUILD)/workloads/java/%.class: tests/workloads/runtimes/%.java
	$(call say,JAVAC,$@)
	mkdir -p $(@D)
	javac -J-XX:TieredStopAtLevel=1 --release 8 -Xlint:-options -encoding utf-8 -d $(@D) $<

workloads: $(BUILD)/workloads/java/Bakery.class

JAVA_VERSIONS ?= 8 11 21 22 23 24 25

$(RUNTIMES)/openjdk-%/bin/java:
	$(CONDA_CREATE) openjdk=$*

.PHONY: test-java

test-java: all $(BUILD)/workloads/java/Bakery.class $(JAVA_VERSIONS:%=$(RUNTIMES)/openjdk-%/bin/java)
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_JAVAS='$(abspath $(filter %/java,$^))' \
		$(PYTHON) -m pytest -rs tests/e2e/runtimes/test_hotspot.py

test-runtimes: test-java

bench-programs: $(BUILD)/bench/java/Services.class

$(BUILD)/bench/java/Services.class: tests/bench/programs/Services.java
	$(call say,JAVAC,$@)
	mkdir -p $(@D)
	javac -cp /usr/share/java/jetty9-server.jar:/usr/share/java/jetty9-util.jar:/usr/share/java/jetty9-io.jar:/usr/share/java/servlet-api.jar -d $(@D) $<
