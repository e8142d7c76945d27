"""E-invoices for the made-up invoice `de-invoice`."""

import pymupdf

from tests.support.bills import PAPERS

PAPER = PAPERS["de-invoice"]
_ITEM = """<ram:IncludedSupplyChainTradeLineItem>
<ram:SpecifiedTradeProduct><ram:Name>{}</ram:Name></ram:SpecifiedTradeProduct>
<ram:SpecifiedLineTradeAgreement><ram:NetPriceProductTradePrice>
<ram:ChargeAmount>{}</ram:ChargeAmount></ram:NetPriceProductTradePrice>
</ram:SpecifiedLineTradeAgreement>
<ram:SpecifiedLineTradeDelivery><ram:BilledQuantity>{}</ram:BilledQuantity>
</ram:SpecifiedLineTradeDelivery>
<ram:SpecifiedLineTradeSettlement><ram:SpecifiedTradeSettlementLineMonetarySummation>
<ram:LineTotalAmount>{}</ram:LineTotalAmount></ram:SpecifiedTradeSettlementLineMonetarySummation>
</ram:SpecifiedLineTradeSettlement></ram:IncludedSupplyChainTradeLineItem>"""
_ITEMS = [
    ("Unterverteilung, dreireihig", "480.0000", "1", "480.00"),
    ("Leitung NYM-J 3x1,5", "1.4500", "100", "145.00"),
    ("Monteurstunden", "65.0000", "8", "520.00"),
]
CII = f"""<?xml version="1.0" encoding="UTF-8"?>
<rsm:CrossIndustryInvoice xmlns:rsm="urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100"
 xmlns:ram="urn:ram" xmlns:udt="urn:udt">
<rsm:ExchangedDocument><ram:ID>2024-0815</ram:ID><ram:TypeCode>380</ram:TypeCode>
<ram:IssueDateTime><udt:DateTimeString format="102">20240403</udt:DateTimeString>
</ram:IssueDateTime></rsm:ExchangedDocument>
<rsm:SupplyChainTradeTransaction>{"".join(_ITEM.format(*item) for item in _ITEMS)}
<ram:ApplicableHeaderTradeAgreement><ram:SellerTradeParty>
<ram:Name>Elektro Brandt GmbH &amp; Co. KG</ram:Name></ram:SellerTradeParty>
</ram:ApplicableHeaderTradeAgreement>
<ram:ApplicableHeaderTradeSettlement><ram:InvoiceCurrencyCode>EUR</ram:InvoiceCurrencyCode>
<ram:PayeePartyCreditorFinancialAccount><ram:IBANID>DE89370400440532013000</ram:IBANID>
</ram:PayeePartyCreditorFinancialAccount>
<ram:SpecifiedTradeSettlementHeaderMonetarySummation>
<ram:TaxTotalAmount currencyID="CHF">210.00</ram:TaxTotalAmount>
<ram:TaxTotalAmount currencyID="EUR">217.55</ram:TaxTotalAmount>
<ram:GrandTotalAmount>1362.55</ram:GrandTotalAmount>
</ram:SpecifiedTradeSettlementHeaderMonetarySummation></ram:ApplicableHeaderTradeSettlement>
</rsm:SupplyChainTradeTransaction></rsm:CrossIndustryInvoice>""".encode()
UBL = b"""<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2" xmlns:b="urn:b">
<b:ID>2024-0815</b:ID><b:IssueDate>2024-04-03</b:IssueDate><b:DueDate>2024-04-17</b:DueDate>
<b:LegalMonetaryTotal><b:TaxInclusiveAmount currencyID="EUR">1362.55</b:TaxInclusiveAmount>
</b:LegalMonetaryTotal></Invoice>"""


def with_attachment(xml=CII, **options):
    document = pymupdf.open(stream=PAPER.pdf())
    document.embfile_add("factur-x.xml", xml, filename="factur-x.xml")
    return document.tobytes(deflate=True, **options)
