# The scripts and styles of the pictures are compiled in. The scripts are ES modules, so that they can be checked one
# by one; a page gets them joined in the order given here, without their imports, exports and comments.

ASSETS := $(BUILD)/generated/assets
report_assets = $(addprefix src/report/assets/,$(1))

SCENE_SCRIPTS := $(call report_assets,dom.js format.js tree.js branch.js layout.js scene.js)
VIEWER_SCRIPTS := $(SCENE_SCRIPTS) $(call report_assets,chrome.js graph.js table.js toolbar.js viewer.js)

$(ASSETS)/svg.js: $(SCENE_SCRIPTS) $(call report_assets,svg.js)
$(ASSETS)/svg.css: $(call report_assets,svg.css)
$(ASSETS)/page.css: $(call report_assets,page.css)
$(ASSETS)/flame-page.js: $(VIEWER_SCRIPTS) $(call report_assets,flame-page.js)
$(ASSETS)/timeline-page.js: $(call report_assets,dom.js format.js chrome.js chart.js timeline-page.js)
$(ASSETS)/serve-page.js: $(VIEWER_SCRIPTS) $(call report_assets,chart.js) \
	src/net/assets/question.js src/net/assets/serve-page.js

ASSET_FILES := $(addprefix $(ASSETS)/,svg.js svg.css page.css flame-page.js timeline-page.js serve-page.js)
GENERATED_HEADERS += $(ASSET_FILES:%=%.inc)

$(ASSET_FILES):
	mkdir -p $(@D)
	sed -e 's/^ *//' -e '/^import .*;$$/d' -e 's/^export //' -e '/^\/\//d' -e '/^\/\*[^/]*\*\/$$/d' \
		-e '/^\/\*\* @typedef .*\*\/$$/d' -e '/^\/\*\*$$/,/^\*\/$$/d' -e '/^$$/d' $^ >$@

$(ASSETS)/%.inc: $(ASSETS)/%
	$(call say,EMBED,$(<F))
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
