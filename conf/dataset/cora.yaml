name: cora
_target_: sheafpinn.data.published.planetoid
folder: Cora
protocol: public  # or geom-gcn
