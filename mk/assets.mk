# The scripts and styles of the pictures are compiled in. The scripts are ES modules, so that they can be checked one
# by one; a page gets them joined in the order given here, without their imports, exports and comments.

ASSETS := $(BUILD)/generated/assets
web = $(addprefix src/web/,$(1))

SCENE_SCRIPTS := $(call web,dom.js format.js tree.js branch.js layout.js scene.js)
VIEWER_SCRIPTS := $(SCENE_SCRIPTS) $(call web,chrome.js graph.js table.js toolbar.js viewer.js)

$(ASSETS)/svg.js: $(SCENE_SCRIPTS) $(call web,svg.js)
$(ASSETS)/svg.css: $(call web,svg.css)
$(ASSETS)/page.css: $(call web,page.css)
$(ASSETS)/flame-page.js: $(VIEWER_SCRIPTS) $(call web,flame-page.js)
$(ASSETS)/timeline-page.js: $(call web,dom.js format.js chrome.js chart.js timeline-page.js)
$(ASSETS)/serve-page.js: $(VIEWER_SCRIPTS) $(call web,chart.js question.js serve-page.js)

ASSET_FILES := $(addprefix $(ASSETS)/,svg.js svg.css page.css flame-page.js timeline-page.js serve-page.js)
GENERATED_HEADERS += $(ASSET_FILES:%=%.inc)

$(ASSET_FILES):
	mkdir -p $(@D)
	sed -e 's/^ *//' -e '/^import .*;$$/d' -e 's/^export //' -e '/^\/\//d' -e '/^\/\*[^/]*\*\/$$/d' \
		-e '/^\/\*\* @typedef .*\*\/$$/d' -e '/^\/\*\*$$/,/^\*\/$$/d' -e '/^$$/d' $^ >$@

$(ASSETS)/%.inc: $(ASSETS)/%
	$(call say,EMBED,$(<F))
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
