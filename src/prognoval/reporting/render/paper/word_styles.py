"""An empty A4 document whose formatting is all in named styles, which an author can edit."""

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

TEXT_WIDTH, TEXT_HEIGHT = 481, 728
"""In points, inside margins of 20 mm."""
TABLE_FONT_SIZE = 8.5
CELL_PADDING = 4

_FONT = "Arial"
_TEXT_COLOUR = RGBColor(0x1F, 0x29, 0x33)
# Size, whether bold, space before and after, and whether it stays with what follows.
_PARAGRAPH_STYLES = frozendict(
    {
        "Normal": (10, False, 0, 6, False),
        "Title": (18, True, 0, 10, True),
        "Heading 1": (14, True, 18, 6, True),
        "Heading 2": (11, True, 10, 3, True),
        "Caption": (9.5, True, 12, 4, True),
        "Alert": (11, True, 0, 10, False),
        "Figure": (10, False, 0, 2, True),
        "Note": (8.5, False, 3, 3, False),
        "Table Text": (TABLE_FONT_SIZE, False, 1.5, 1.5, False),
        "Table Heading": (TABLE_FONT_SIZE, True, 1.5, 1.5, True),
    }
)
_BORDER_ATTRIBUTES = 'w:val="single" w:space="0" w:color="1F2933"'
_TABLE_STYLE = f"""<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="Results">
<w:name w:val="Results"/><w:basedOn w:val="TableNormal"/>
<w:tblPr>
<w:tblBorders><w:top w:sz="8" {_BORDER_ATTRIBUTES}/><w:bottom w:sz="8" {_BORDER_ATTRIBUTES}/>
<w:insideH w:val="single" w:sz="2" w:space="0" w:color="D0D5DB"/></w:tblBorders>
<w:tblCellMar><w:left w:w="{20 * CELL_PADDING}" w:type="dxa"/>
<w:right w:w="{20 * CELL_PADDING}" w:type="dxa"/></w:tblCellMar>
</w:tblPr>
<w:tblStylePr w:type="firstRow">
<w:tcPr><w:tcBorders><w:bottom w:sz="4" {_BORDER_ATTRIBUTES}/></w:tcBorders></w:tcPr>
</w:tblStylePr>
</w:style>"""
_PAGE_NUMBER = f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'
_UNUSED_TEMPLATE_PARTS = ("thumbnail", "stylesWithEffects", "extended-properties", "customXml")


def create_document(title: str) -> Document:
    """Return an empty document with the report's styles, page size and page numbers."""
    document = docx.Document()
    _clear_template(document)
    document.core_properties.title = title[:255]
    section = document.sections[0]
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(20)
    section.footer_distance = Mm(10)
    for name, settings in _PARAGRAPH_STYLES.items():
        _define_paragraph_style(document, name, *settings)
    document.styles["Alert"].font.color.rgb = RGBColor(0xB0, 0x2A, 0x00)
    document.styles.element.append(parse_xml(_TABLE_STYLE))
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(parse_xml(_PAGE_NUMBER))
    return document


def _clear_template(document: Document) -> None:
    """Remove the author, dates, thumbnail and table styles of python-docx's template."""
    document.core_properties._element.clear()
    for relations in (document.part.rels, document.part.package.rels):
        for key in [
            key
            for key, relation in relations.items()
            if relation.reltype.endswith(_UNUSED_TEMPLATE_PARTS)
        ]:
            del relations[key]
    styles = document.styles.element
    for style in styles.xpath("w:style[@w:type='table' and not(@w:default)]"):
        styles.remove(style)
    # Otherwise Word opens it in the mode of Word 2010.
    (mode,) = document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']")
    mode.set(qn("w:val"), "15")


def _define_paragraph_style(
    document: Document,
    name: str,
    size: float,
    is_bold: bool,
    space_before: float,
    space_after: float,
    keep_with_next: bool,
) -> None:
    styles = document.styles
    if name in styles:
        style = styles[name]
        # The theme's fonts would overrule ours, and the title's border is the theme's too.
        for themed in style.element.xpath("w:rPr | w:pPr/w:pBdr | w:pPr/w:contextualSpacing"):
            themed.getparent().remove(themed)
    else:
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = styles["Normal"]
    style.font.name, style.font.size, style.font.bold = _FONT, Pt(size), is_bold
    style.font.color.rgb = _TEXT_COLOUR
    spacing = style.paragraph_format
    spacing.space_before, spacing.space_after = Pt(space_before), Pt(space_after)
    spacing.keep_with_next = keep_with_next
    spacing.line_spacing = 1.15 if name == "Normal" else 1.0
