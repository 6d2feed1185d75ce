name: pubmed
_target_: sheafpinn.data.published.planetoid
folder: PubMed
protocol: public  # or geom-gcn
