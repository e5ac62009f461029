#include "web/assets.h"

const unsigned char assets_svg_script[] = {
#include "assets/svg.js.inc"
	0
};

const unsigned char assets_svg_style[] = {
#include "assets/svg.css.inc"
	0
};

const unsigned char assets_page_style[] = {
#include "assets/page.css.inc"
	0
};

const unsigned char assets_flame_script[] = {
#include "assets/flame-page.js.inc"
	0
};

const unsigned char assets_timeline_script[] = {
#include "assets/timeline-page.js.inc"
	0
};

const unsigned char assets_threads_script[] = {
#include "assets/threads-page.js.inc"
	0
};
